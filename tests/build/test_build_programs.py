import re
import subprocess
from pathlib import Path

import pytest
from build_support import SPIN, by_name, card, output_of, program

from cudadbg._artifacts import SourceFile
from cudadbg._build.program import build_program
from cudadbg._build.toolkit import find_toolkit
from cudadbg._errors import CompileError, UnsupportedError, UsageError
from cudadbg._options import Options
from cudadbg._probe import table
from cudadbg._symbols.module import symbols_of

MAIN = "int main() {}\n"
UNCOMPRESSED = ("-Xfatbin=-compress=false",)


def test_the_executable_holds_the_probed_code_and_the_plain_one_does_not():
    built = program(SPIN + MAIN, compiler_args=UNCOMPRESSED)
    (module,) = built.modules
    spin = by_name(module)["spin"]
    assert spin.probed and 0 < spin.plain_registers <= spin.registers <= 32
    assert table.SYMBOL.encode() in Path(built.path).read_bytes()
    assert {source.name for source in module.sources.values()} == {"cell.cu"}

    plain = build_program(built.sources, Options(compiler_args=UNCOMPRESSED), card(), plain=True)
    assert b"_Z4spinPVi" in Path(plain.path).read_bytes()
    assert table.SYMBOL.encode() not in Path(plain.path).read_bytes()


def test_the_file_name_that_newer_asserts_print_is_the_users():
    built = program(
        '#include <cstdio>\n__global__ void say() { printf("%s", __builtin_FILE()); }\n'
        'int main() { printf("%s", __builtin_FILE()); }'
    )
    assert output_of(built) == "cell.cu"
    assert f"{{{', '.join(map(str, b'cell.cu'))}, 0}}" in built.modules[0].plain_ptx


def test_the_cpu_device_gets_a_library_with_main_and_the_same_ptx():
    on_gpu, on_cpu = (
        program(SPIN + MAIN, on=card(backend=each), compiler_args=UNCOMPRESSED) for each in ("gpu", "cpu")
    )
    symbols = subprocess.run(["nm", "-D", on_cpu.path], capture_output=True, text=True, check=True).stdout
    assert " T main\n" in symbols and " U __cudaRegisterFunction\n" in symbols
    assert on_cpu.modules[0].ptx == on_gpu.modules[0].ptx


def test_files_of_three_languages_and_their_headers_make_one_program(tmp_path):
    folder = tmp_path / 'it\'s "my" $(folder) é'
    folder.mkdir()
    (folder / "wait.cuh").write_text(SPIN)
    main = """#include <cstdio>
#include "parts/sum.h"
#include "wait.cuh"
int main() { printf("%d %d %s", twice(4), old(), __FILE__); }
"""
    built = program(
        main,
        ("parts/sum.h", 'int twice(int);\nextern "C" int old(void);\n'),
        ("my sum's.cpp", "int twice(int x) { return 2 * x; }"),
        ("old.c", "int old(void) { int class = 7; return class; }"),
        ("more.cu", SPIN.replace("spin", "other")),
        folders=[folder],
    )
    assert output_of(built) == "8 7 cell.cu"
    first, second = built.modules
    assert first.site_count and second.first_site >= first.first_site + first.site_count
    assert [parameter.name for parameter in symbols_of(first).parameters(by_name(first)["spin"])] == ["flag"]
    assert "wait.cuh" in {source.name for source in built.sources}


@pytest.mark.parametrize("backend", ["gpu", "cpu"])
def test_relocatable_code_is_probed_in_every_file(backend):
    built = program(
        "__device__ void wait(volatile int *);\n__global__ void outer(int *flag) { wait(flag); }\n" + MAIN,
        ("wait.cu", "__device__ void wait(volatile int *flag) { while (*flag == 0) {} }"),
        on=card(backend=backend),
        compiler_args=("-rdc=true",),
    )
    assert len(built.modules) == (2 if backend == "gpu" else 1)
    assert all(module.site_count and not module.notes for module in built.modules)
    assert by_name(built.modules[0])["outer"].registers <= 32


@pytest.mark.parametrize("backend", ["gpu", "cpu"])
def test_a_kernel_may_launch_a_kernel(backend):
    source = SPIN + "__global__ void parent(int *flag) { spin<<<1, 1>>>(flag); }\n" + MAIN
    (module,) = program(source, on=card(backend=backend), compiler_args=("-rdc=true", "-lcudadevrt")).modules
    assert by_name(module)["spin"].probed and not module.notes


def test_options_reach_the_compiler_as_arguments(tmp_path):
    text = f"$(touch {tmp_path}/a); `touch {tmp_path}/b` 'x' *"
    built = program(
        '#include <cstdio>\nint main() { printf("%s %d %ld", TEXT, N, __cplusplus); }',
        compiler_args=(f'-DTEXT="{text}"', "-D", "N=3", "-std=c++20", "-O3", "-o", f"{tmp_path}/c", "-arch=sm_75"),
    )
    assert output_of(built) == f"{text} 3 202002"
    assert not list(tmp_path.iterdir())
    assert ".target sm_75" in built.modules[0].plain_ptx


@pytest.mark.skipif(find_toolkit().version < (13, 0), reason="CUDA 12 still has these calls")
def test_calls_that_cuda_13_removed_build_with_a_note():
    built = program(
        """int main(int count, char **) {
            if (count < 2) return 0;
            cudaMemPrefetchAsync(nullptr, 4, 0);
            cudaMemPrefetchAsync(nullptr, 4, cudaCpuDeviceId, NULL);
            cudaMemAdvise(nullptr, 4, cudaMemAdviseSetReadMostly, 0);
            return cudaThreadSynchronize();
        }"""
    )
    named = [re.search(r"cuda[A-Z]\w+", note)[0] for note in built.notes]
    assert named == ["cudaThreadSynchronize", "cudaMemPrefetchAsync", "cudaMemAdvise"]
    assert program(SPIN + MAIN, compiler_args=UNCOMPRESSED).notes == []


@pytest.mark.parametrize(
    ("source", "backend", "expected"),
    [
        ("\n\nint main() {\n    nothing();\n}", "gpu", r'cell\.cu\(4\): error: identifier "nothing"'),
        ('#line 500 "other.cu"\nint main() { nothing(); }', "gpu", r"cell\.cu\(2\): error"),
        ('\n#include "absent.h"\n' + MAIN, "gpu", r"cell\.cu:2:.*absent\.h"),
        ("void absent();\nint main() { absent(); }", "gpu", r"undefined reference to .absent\(\)"),
        ("void absent();\nint main() { absent(); }", "cpu", r"cell\.cu:2: undefined reference to .absent\(\)"),
        ('__global__ void k() {\n  asm volatile("no.such;");\n}\n' + MAIN, "gpu", r"cell\.cu\(2\): error"),
        ("#include <vector>\nint main() { std::vector<int&> v; }", "gpu", r"line 2 of cell\.cu"),
        ("// “fine”\nint main() {\n  int\u00a0x;\n}", "gpu", r"^cell\.cu\(3\): U\+00A0 NO-BREAK SPACE"),
        ("int main() {\n\x1b[0m}", "cpu", r"^cell\.cu\(2\): U\+001B .* invisible"),
        ("int main() {\n  return 1 \u2212 1;\n}", "cpu", r"^cell\.cu\(2\): U\+2212 MINUS SIGN .* Type - in"),
    ],
)
def test_errors_name_the_users_line_and_no_path(source, backend, expected):
    with pytest.raises(CompileError, match=expected) as raised:
        program(source, on=card(backend=backend))
    assert not re.search(r"(?<![\w.])/\w+/|cudadbg[-_]", str(raised.value))


def test_a_library_that_the_cpu_device_lacks_is_refused_by_name():
    with pytest.raises(UnsupportedError, match=r"cell\.cu, line 2: .*nvjpeg.*--backend gpu"):
        program("\n#include <nvjpeg_absent.h>\n" + MAIN, on=card(backend="cpu"))


def test_code_too_new_for_the_modelled_card_gets_a_note():
    built = program(MAIN, on=card(backend="cpu"), arch="sm_100")
    assert any("sm_100 cannot run on NVIDIA H100" in note for note in built.notes)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"arch": "hopper"}, "not a GPU architecture"),
        ({"arch": "sm_100"}, "cannot run on NVIDIA H100"),
        ({"compiler_args": ("-ptx",)}, "nothing that can run"),
        ({"compiler_args": ("-I",)}, "needs a value"),
    ],
)
def test_options_that_cannot_work_are_refused(options, expected):
    with pytest.raises(UsageError, match=expected):
        program(MAIN, **options)


def test_a_source_cannot_be_written_outside_the_build():
    with pytest.raises(UsageError, match="cannot be the name"):
        build_program([SourceFile("../cell.cu", MAIN)], Options(), card())
