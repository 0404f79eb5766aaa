"""Arrays for vector and struct parameters, and what comes back through const pointers."""

import ctypes

import numpy as np
import pytest

import cudadbg
from cudadbg._build import debug
from cudadbg._build.runner import ToolError

SOURCE = """
struct Body { char kind; double mass; };
struct alignas(16) Point { float x, y, z; };
struct Span { int begin; unsigned end; };
typedef struct { float2 at; int hits[2]; } Ray;
__global__ void twice(float4 *x) { x->x *= 2; x->y *= 2; x->z *= 2; x->w *= 2; }
__global__ void mass(const Body *bodies, double *out) { out[threadIdx.x] = bodies[threadIdx.x].mass; }
__global__ void height(Point *points) { points[1].z = 9; }
extern "C" __global__ void length(const __grid_constant__ Span span, int *out) { *out = span.end - span.begin; }
__global__ void hit(Ray *rays) { rays[1].hits[1] = rays[1].at.y; }
__global__ void pair(float2 v, float *out) { out[0] = v.x; out[1] = v.y; }
__global__ void count(const int *x, int *y) { atomicAdd((int *)x, 1); if (y) y[1] = 7; }
__global__ void row_sums(const float *a, float *out) { out[threadIdx.x] = a[2 * threadIdx.x] + a[2 * threadIdx.x + 1]; }
"""
BODY = [("kind", "i1"), ("mass", "f8")]


@pytest.fixture(scope="module")
def kernels(backend):
    return cudadbg.compile(SOURCE, backend=backend)


def aligned(fields, n=2):
    return np.zeros(n, np.dtype(fields, align=True))


@pytest.mark.parametrize("view", ["f4", "c8", "u1", "V16", "f4,f4,f4,f4"])
def test_a_vector_pointer_takes_its_own_numbers_or_bytes(kernels, view):
    x = np.float32([1, 2, 3, 4])
    kernels.twice[1, 1](x.view(view))
    assert x.tolist() == [2, 4, 6, 8]


def test_data_that_is_laid_out_like_the_struct_arrives(kernels):
    for bodies in (aligned(BODY), np.zeros(2, [("kind", "S1"), ("gap", "u1", 7), ("mass", "f8")])):
        bodies["mass"], out = [3, 4], np.zeros(2)
        kernels.mass[1, 2](bodies, out)
        assert out.tolist() == [3, 4]
    points, rays, out = np.zeros((2, 4), "f4"), aligned([("at", "f4", 2), ("hits", "i4", 2)]), np.zeros(1, "i4")
    rays["at"] = 5
    kernels.height[1, 1](points)
    kernels.hit[1, 1](rays)
    kernels.length[1, 1](np.int32([2, 8]), out)
    assert (points[1, 2], rays["hits"][1, 1], out[0]) == (9, 5, 6)


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        ("twice", [np.zeros(4)], r"'x' \(float4\*\).* float64: float4.x is float32"),
        ("mass", [np.zeros(8, BODY), None], "'bodies'.* Body takes 16 bytes, and a record takes 9.*align=True"),
        ("mass", [aligned([("kind", "i1"), ("m", "i8")]), None], r"Body.mass is float64 .* 'm' \(int64\)"),
        ("mass", [np.zeros(4), None], "Body.kind is int8"),
        ("height", [np.zeros((4, 3), "f4")], "'points'.* 16 bytes with its padding"),
        ("hit", [aligned([("at", "f4", 2), ("hits", "f4", 2)])], r"Ray.hits\[0\] is int32"),
        ("length", [aligned([("end", "i4"), ("begin", "i4")])[0], None], "'span'.* 'end' is at byte 4 of Span"),
        ("pair", [np.int32([1, 2]), None], r"'v' \(float2\).* int32"),
        ("pair", [(ctypes.c_int * 2)(1, 2), None], r"'v' \(float2\).* int32"),
    ],
)
def test_data_that_is_laid_out_otherwise_is_refused_by_name(kernels, kernel, arguments, message):
    with pytest.raises(cudadbg.UsageError, match=message):
        getattr(kernels, kernel)[1, 1](*arguments)


def test_a_write_through_a_cast_const_pointer_is_kept(kernels):
    x = np.zeros(4, "i4")
    kernels.count[1, 4](x, None)
    assert x.tolist() == [4, 0, 0, 0]
    kernels.count[1, 4](x[::2], x[1:])  # the packed copy's other element must not undo the write to x[2]
    assert x.tolist() == [8, 0, 7, 0]
    x.flags.writeable = False
    with pytest.raises(cudadbg.UsageError, match="'x', but its array is read-only"):
        kernels.count[1, 4](x, None)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [64, 4_000_000], ids=["copied", "mapped"])
def test_a_write_through_a_cast_const_pointer_reaches_a_device_array(kernels, n):
    x = pytest.importorskip("cupy").zeros(n, "i4")
    kernels.count[1, 4](x, None)
    kernels.count[1, 4](x[1::2], None)
    assert x[:3].tolist() == [4, 4, 0]


def test_a_fortran_array_is_seen_in_c_order_with_a_note(kernels):
    a, out = np.asfortranarray(np.float32([[0, 1, 2], [3, 4, np.nan]])), np.zeros(2, "f4")
    a.flags.writeable = False
    kernels.row_sums[1, 2](a, out)
    assert out.tolist() == [1, 5] and "Fortran-ordered array for 'a'" in " ".join(cudadbg.last().notes)
    kernels.row_sums[1, 2](a.T, out)
    assert out.tolist() == [3, 5] and not cudadbg.last().notes


def test_launches_do_without_the_debug_build_where_they_can_or_must(backend, monkeypatch):
    builds = []

    def fail(*_):
        builds.append(1)
        raise ToolError("no -G here")

    monkeypatch.setattr(debug, "build_debug", fail)
    kernels, x, out = cudadbg.compile(SOURCE, backend=backend), np.float32([1, 2, 3, 4]), np.zeros(1, "i4")
    kernels.row_sums[1, 1](x, x)
    assert not builds
    kernels.twice[1, 1](x)
    kernels.length[1, 1](np.int32([2, 8]), out)
    assert (x.tolist(), out[0], builds) == ([6, 4, 6, 8], 6, [1])
    assert "not fully checked" in " ".join(cudadbg.last().notes)
