"""The lines of PTX that was taken from a built module, as the diagnosis goes on to use them."""

import subprocess

import pytest
from known_programs import PATHS

from cudadbg._build.toolkit import find_toolkit
from cudadbg._gpu.loading import lines
from cudadbg._probe.plan import Plan
from cudadbg._symbols.cubin import Cubin
from cudadbg._symbols.inlining import inlining


def built(folder, source, *flags):
    subprocess.run([find_toolkit().tool("nvcc"), "-arch=sm_90a", *flags, source, "-o", folder / "out"], check=True)
    return (folder / "out").read_bytes()


def waits(ptx):
    """The chain of lines of each barrier and atomic."""
    code = [each for function in Plan(ptx, 0, False).program.codes.values() for each in function.instructions]
    return [[place.line for place in inlining(each.loc)] for each in code if each.op in ("atom", "bar", "barrier")]


@pytest.mark.parametrize("name", ["slab_pool", "score_groups"])
def test_the_ptx_in_a_cubin_gets_back_the_lines_that_it_had(tmp_path, name):
    cubin = Cubin(built(tmp_path, PATHS[name], "-cubin", "-lineinfo", "-maxrregcount=40"))
    original = waits(built(tmp_path, PATHS[name], "-ptx", "-lineinfo").decode())
    assert original
    assert waits(lines.ptx_within(cubin)) == original
    assert "-maxrregcount 40" in cubin.ptxas_options()


def test_ptx_without_line_info_is_its_own_source(tmp_path):
    ptx = built(tmp_path, PATHS["slab_pool"], "-ptx").decode()
    found = waits(lines.with_own_lines(ptx, "own.ptx"))
    assert found
    assert all(ptx.split("\n")[line - 1].split()[0].startswith(("atom", "bar")) for (line,) in found)


def test_source_that_is_a_string_of_the_script_gets_the_scripts_lines():
    code = "void f() {\n  a();\n  b();\n}\n"
    ptx = ".loc 1 4 2\n.loc 2 4 2, function_name f, inlined_at 1 5 1\n"
    moved = lines.moved_into(ptx, 1, f"#include <a>\n#include <b>\n{code}", "\n" * 9 + f'CODE = """\n{code}"""\n')
    assert moved == ".loc 1 12 2\n.loc 2 4 2, function_name f, inlined_at 1 13 1\n"
    assert lines.moved_into(ptx, 1, f"\n\n{code}", "print(1)\n") is None
