import re

import pytest
from build_support import card

from cudadbg._artifacts import SourceFile
from cudadbg._build.entry import has_main
from cudadbg._build.kernels import build_kernels
from cudadbg._build.source import MAX_SOURCE_BYTES, read_source
from cudadbg._errors import UsageError
from cudadbg._options import Options

CLEAN = "// wait\n__global__ void spin(volatile int *flag) {\n    while (*flag == 0) {}\n}\n"


def lines_of(path):
    module = build_kernels(read_source(path), Options(), card(backend="cpu"), include_dirs=[path.parent]).module
    assert [source.name for source in module.sources.values()] == [path.name]
    return set(re.findall(r"\.loc\s+1 (\d+)", module.plain_ptx))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").replace("    ", "\t").rstrip().encode(),
        CLEAN.replace("wait", "待つ, déjà, \u2028 انتظر").encode(),
        CLEAN.replace("wait", "déjà").encode("cp1252"),
        CLEAN.replace("// wait", '#line 70 "generated.cu"').encode(),
    ],
    ids=["clean", "windows", "old-mac", "scripts", "cp1252", "line-directive"],
)
def test_source_as_people_save_it_keeps_its_lines(saved, tmp_path):
    path = tmp_path / "my 'kernel'.cu"
    path.write_bytes(saved)
    assert lines_of(path) == {"2", "3", "4"}


@pytest.mark.parametrize(
    ("data", "expected"),
    [(CLEAN.encode("utf-16"), "Save the source as UTF-8"), (b" " * (MAX_SOURCE_BYTES + 1), "limit of 16 MB")],
    ids=["utf-16", "too-large"],
)
def test_what_cannot_be_source_is_refused(data, expected, tmp_path):
    (tmp_path / "a.cu").write_bytes(data)
    with pytest.raises(UsageError, match=expected):
        read_source(tmp_path / "a.cu")


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("int main(int argc, char **argv)\n{}", (), True),
        ("auto main() -> int { return 0; }", (), True),
        ('extern "C" { int main(void) {} }', (), True),
        ('// int main() {}\n/* int main() {} */ const char *text = "int main() {}";', (), False),
        ("struct App { int main() { return 0; } };", (), False),
        ("#define ENTRY int main()\nENTRY {}", (), True),
        ("#define JOIN(a, b) a##b\nint JOIN(ma, in)() {}", (), True),
        ("#define main unused\nint main() {}", (), False),
        ("#if 0\nint main() {}\n#endif", (), False),
        ("#ifdef DEMO\nint main() {}\n#endif", (), False),
        ("#ifdef DEMO\nint main() {}\n#endif", ("-DDEMO",), True),
        ("int ENTRY() {}", ("-DENTRY=main",), True),
        ('#include "driver.h"', (), True),
        ("#ifdef A\nvoid f() {\n#else\nvoid f(int) {\n#endif\n}\nint main() {}", (), True),
        ("void unclosed() {\nint main() {}", (), True),
    ],
)
def test_main_is_found_wherever_the_compiler_would_find_it(text, flags, expected):
    sources = [SourceFile("cell.cu", text), SourceFile("driver.h", "int main() {}")]
    assert has_main(sources, Options(compiler_args=flags)) is expected
