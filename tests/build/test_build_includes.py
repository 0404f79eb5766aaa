"""Headers are those that plain nvcc finds, and a literal has the bytes that g++ gives it."""

import re
from pathlib import Path

import pytest
from build_support import card, output_of

from cudadbg._artifacts import SourceFile
from cudadbg._build.kernels import build_kernels
from cudadbg._frontend.project import Project
from cudadbg._options import Options

FILES = {
    "app/config.h": b"#define BESIDE 1\n",
    "lib/config.h": b"#define BESIDE 9\n",
    "app/angled.h": b"#define ANGLED 9\n",
    "lib/angled.h": b'#define ANGLED 2\n#include "nested.h"\n',
    "app/nested.h": b"#define NESTED 9\n",
    "more/nested.h": b"#define NESTED 3\n",
    "above.h": b"#define ABOVE 4\r\n",
    "lib/deep/above.h": b"#define ABOVE 9\n",
    "app/latin1.h": b'// Gr\xf6\xdfe\r\n#define IN_HEADER "\xb0"\r\n',
}
SOURCE = b"""#include "config.h"
#include <angled.h>
#include "../above.h"
#include "latin1.h"
#if __has_include(<latin1.h>) || !__has_include("latin1.h")
#error
#endif
#define VALUES BESIDE, ANGLED, NESTED, ABOVE, (unsigned char)IN_HEADER[0], (unsigned char)"\xe9"[0]
__device__ unsigned char values[] = {VALUES};
"""
MAIN = b'#include <cstdio>\nint main() { printf("%d, %d, %d, %d, %d, %d", VALUES); }\n'
RIGHT = "1, 2, 3, 4, 176, 233"
OPTIONS = Options(compiler_args=("-I../lib", "-I../more", "-I../lib/deep/deeper"))


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    for name, data in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "lib/deep/deeper").mkdir()
    monkeypatch.chdir(tmp_path / "app")


def project(way, data):
    if way == "cell":
        return Project.here([SourceFile("cell.cu", data.replace(b"\xe9", rb"\xe9").decode())])
    data = b"#line 7\n" * (way == "file with #line") + data
    Path("main.cu").write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
    return Project.read([Path("main.cu")])


def kernel_values(built, options=OPTIONS):
    source, *headers = built.sources
    library = build_kernels(source, options, card(backend="cpu"), headers=headers, include_dirs=built.include_dirs)
    return re.search(r"values\[\d+\] = \{(.*)\}", library.module.plain_ptx)[1], library.toolkit.startswith("NVRTC")


@pytest.mark.parametrize("way", ["file", "cell"])
def test_a_program_gets_the_right_headers_and_its_own_bytes(way):
    assert output_of(project(way, SOURCE + MAIN).build(OPTIONS, card())) == RIGHT


@pytest.mark.parametrize("way", ["file", "file with #line", "cell"])
@pytest.mark.parametrize("nvrtc", [True, False])
def test_kernels_do_too(way, nvrtc):
    assert kernel_values(project(way, SOURCE + b"#include <utility>\n" * (not nvrtc))) == (RIGHT, nvrtc)


@pytest.mark.parametrize("way", ["file", "cell"])
def test_a_macro_may_name_the_header_beside_the_source(way):
    data = b'#define NAME "config.h"\n#include NAME\n__device__ char values[] = {BESIDE};'
    assert kernel_values(project(way, data))[0] == "1"


def test_a_groups_header_comes_before_the_disks():
    cell = SourceFile("cell.cu", '#include "config.h"\n__device__ char values[] = {BESIDE};')
    assert kernel_values(Project.here([cell, SourceFile("config.h", "#define BESIDE 5")]))[0] == "5"


@pytest.mark.parametrize("saved", [b"// old\r#define OLD 6\r", b"\xef\xbb\xbf#define OLD 6\r\n"])
def test_a_header_that_nvrtc_misreads_gives_the_same_result(saved):
    Path("old.h").write_bytes(saved)
    data = b'#include "old.h"\n#ifndef OLD\n#define OLD 9\n#endif\n__device__ char values[] = {OLD};'
    assert kernel_values(project("file", data))[0] == "6"


@pytest.mark.parametrize("nvrtc", [True, False])
def test_a_header_that_nvcc_would_miss_is_found_beside_the_source(nvrtc):
    data = b"#include <config.h>\n__device__ char values[] = {BESIDE};\n" + b"#include <utility>\n" * (not nvrtc)
    assert kernel_values(project("file", data), Options()) == ("1", nvrtc)
