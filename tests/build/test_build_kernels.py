import dataclasses
import re

import pytest
from build_support import SPIN, by_name, card, kernels

from cudadbg._artifacts import SourceFile
from cudadbg._build import nvrtc
from cudadbg._build.kernels import template_names
from cudadbg._build.registers import Usage, register_cap
from cudadbg._errors import CompileError
from cudadbg._probe import rewrite
from cudadbg._ptx import names
from cudadbg._ptx.parse import parse
from cudadbg._symbols.module import symbols_of

DECLARATIONS = """
#include <cstdint>
#include <stdio.h>
typedef float real;
struct Pair { char tag; double weight; };
__device__ unsigned long long total, spare[4];
extern "C" __global__ void plain(const real *__restrict__ in, /* a, b */ int64_t n, Pair pair, unsigned char out[]) {
    __shared__ volatile short tile[64];
    tile[threadIdx.x] = in[n];
    out[0] = tile[1] + total;
}
namespace image {
template <class T, int N = 2>
__global__ void __launch_bounds__(64) scale(T *x, T factor) { *x *= factor * N; }
}
"""


@pytest.mark.parametrize("has_nvrtc", [True, False])
def test_kernels_have_the_names_and_types_of_the_source(has_nvrtc, monkeypatch):
    if not has_nvrtc:
        monkeypatch.setattr(nvrtc, "_with_nvrtc", lambda *_: None)
    library = kernels(f"{DECLARATIONS} // {has_nvrtc}", instantiate=["image::scale<double>"])
    assert library.toolkit.startswith("NVRTC" if has_nvrtc else "CUDA")
    assert library.cubin.startswith(b"\x7fELF")
    symbols = symbols_of(library.module)
    described = {
        name: [(each.name, each.size, each.element, each.is_pointer) for each in symbols.parameters(kernel)]
        for name, kernel in by_name(library.module).items()
    }
    assert described == {
        "plain": [
            ("in", 8, "float32", True),
            ("n", 8, "int64", False),
            ("pair", 16, None, False),
            ("out", 8, "uint8", True),
        ],
        "image::scale<double>": [("x", 8, "float64", True), ("factor", 8, "float64", False)],
    }
    module = parse(library.module.plain_ptx)
    variables = [*module.variables, *module.functions["plain"].variables]
    elements = {names.variable_name(symbol): symbols.variable_element(symbol) for symbol in variables}
    assert elements == {"total": "uint64", "spare": "uint64", "tile": "int16"}
    assert template_names(SourceFile("cell.cu", DECLARATIONS)) == ["image::scale"]


def test_nvrtc_takes_the_toolkits_headers_and_the_users_options():
    source = (
        '#include <cuda/atomic>\n#include <cuda_fp16.h>\n#include "my.h"\n__global__ void NAME(half *x) { *x = ONE; }'
    )
    library = kernels(source, ("my.h", "#define ONE 1"), compiler_args=("-DNAME=named", "-O3", "--use_fast_math"))
    assert library.toolkit.startswith("NVRTC")
    assert by_name(library.module)["named"].parameters[0].element == "float16"


def test_host_code_that_nvrtc_rejects_does_not_matter():
    library = kernels(f"#include <vector>\n{SPIN}void start(std::vector<int> &v) {{ spin<<<1, 1>>>(v.data()); }}")
    assert list(by_name(library.module)) == ["spin"]


@pytest.mark.parametrize("has_gcc", [True, False])
def test_errors_name_the_cells_line(has_gcc, monkeypatch):
    if not has_gcc:
        monkeypatch.setattr(nvrtc, "find_host_compiler", lambda: None)
    with pytest.raises(CompileError, match=r"cell\.cu\(3\): U\+201C LEFT DOUBLE QUOTATION MARK") as raised:
        kernels("\n__global__ void greet() {\n    printf(\u201chello\u201d);\n}")
    assert re.search(r"cell\.cu[(:]3\S* error", str(raised.value)) and "/" not in str(raised.value)


def test_older_schedules_get_thorough_probes_and_no_instrument_gets_none():
    on = card(backend="cpu")
    assert not kernels(SPIN, on=on).module.thorough
    assert kernels(SPIN, on=on, schedule="lockstep").module.thorough
    bare = kernels(SPIN, on=on, instrument=False).module
    assert bare.ptx == bare.plain_ptx and not by_name(bare)["spin"].probed


def test_probes_that_do_not_assemble_are_left_out_with_a_note(monkeypatch):
    real = rewrite.probe_module

    def broken(ptx, **options):
        module = real(ptx, **options)
        return dataclasses.replace(module, ptx=module.ptx.replace("ret;", "no.such;")) if module.site_count else module

    monkeypatch.setattr(rewrite, "probe_module", broken)
    library = kernels(f"{SPIN}// to be broken")
    assert library.module.ptx == library.module.plain_ptx and not by_name(library.module)["spin"].probed
    assert "does not assemble with probes" in library.module.notes[0]
    assert library.cubin == kernels(f"{SPIN}// to be broken", instrument=False).cubin


def crowded(values, call):
    """A kernel that keeps this many values in registers while it waits."""
    return f"""
    __device__ __noinline__ void wait(volatile int *flag) {{ while (atomicCAS((int *)flag, 0, 1)) {{}} }}
    __device__ void (*pointer)(volatile int *) = wait;
    __global__ void crowded{values}(volatile int *data) {{
        int kept[{values}];
        _Pragma("unroll") for (int i = 0; i < {values}; i++) kept[i] = data[i];
        {call};
        __syncthreads();
        _Pragma("unroll") for (int i = 0; i < {values}; i++) data[i] = kept[i];
    }}"""


@pytest.mark.parametrize("call", ["while (data[99] == 0) {}", "wait(data)", "pointer(data)"])
@pytest.mark.parametrize("values", [8, 52])
def test_probes_never_cost_a_resident_block(values, call):
    module = kernels(crowded(values, call)).module
    (kernel,) = module.kernels.values()
    assert kernel.probed and not module.notes
    assert kernel.registers <= register_cap(Usage(kernel.plain_registers, 0), card())


@pytest.mark.parametrize(
    ("name", "plain", "cap"), [("H100", 10, 32), ("H100", 33, 40), ("H100", 64, 64), ("H100", 170, 255), ("T4", 10, 64)]
)
def test_the_cap_is_the_last_count_that_fits_as_many_blocks(name, plain, cap):
    assert register_cap(Usage(plain, 0), card(name)) == cap


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z7sign_inPViPi", "sign_in"),
        ("_ZN5image5scaleIfLi2EEEvPT_S1_", "image::scale<float, 2>"),
        ("_ZN12_GLOBAL__N_14spinEPVi", "spin"),
        ("plain", "plain"),
        ("_Znot_mangled", "_Znot_mangled"),
    ],
)
def test_function_names(symbol, name):
    assert names.function_name(symbol) == name


@pytest.mark.parametrize(
    ("symbol", "name"), [("_ZZ4spinPViE4tile", "tile"), ("_ZN2ns5flagsE", "ns::flags"), ("n", "n")]
)
def test_variable_names(symbol, name):
    assert names.variable_name(symbol) == name
