"""A function that is declared and never defined is named as it was written, with the line of its use."""

import pytest
from build_support import card, kernels, program

from cudadbg._errors import CompileError

CALLS = "__device__ int f(int);\n__global__ void k(int *x) {\n    x[0] = 1;\n    x[1] = f(x[2]);\n    x[3] = 2;\n}\n"


@pytest.mark.parametrize(("backend", "arguments"), [("cpu", ()), ("gpu", ("-rdc=true",))])
def test_in_a_program(backend, arguments):
    with pytest.raises(CompileError, match=r"^cell\.cu\(4\): error: the device function f\(int\) ") as raised:
        program(CALLS + "int main() {}\n", on=card(backend=backend), compiler_args=arguments)
    assert "_Z" not in str(raised.value) and ("-rdc=true" in str(raised.value)) == (not arguments)


def test_among_kernels_alone():
    with pytest.raises(CompileError, match=r"^cell\.cu\(4\): error: the device function f\(int\) "):
        kernels(CALLS)
