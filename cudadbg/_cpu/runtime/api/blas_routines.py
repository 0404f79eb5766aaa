"""cuBLAS's arithmetic, by NumPy. The parameters have the names that cuBLAS gives them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cudadbg._cpu.runtime.api.blas import BlasFailure, Status, at_least, check, routine
from cudadbg._cpu.runtime.api.blas_operands import BFLOAT16, Array, Work
from cudadbg._cpu.runtime.context import Call, Refusal

_HALF, _SINGLE, _DOUBLE = map(np.dtype, (np.float16, np.float32, np.float64))
_DATA_TYPES = {0: _SINGLE, 1: _DOUBLE, 2: _HALF, 14: BFLOAT16}
# For each cublasComputeType_t, the type of alpha and beta, and those that A and C may have together.
_SINGLE_PAIRS = [(_HALF, _HALF), (BFLOAT16, BFLOAT16), (_HALF, _SINGLE), (BFLOAT16, _SINGLE), (_SINGLE, _SINGLE)]
_COMPUTE_TYPES = {
    **dict.fromkeys((64, 65), (_HALF, [(_HALF, _HALF)])),
    **dict.fromkeys((68, 69, 74, 75, 77, 78), (_SINGLE, _SINGLE_PAIRS)),
    **dict.fromkeys((70, 71, 79), (_DOUBLE, [(_DOUBLE, _DOUBLE)])),
}


def _real(*names: str) -> list[str]:
    return [f"{letter}{name}" for name in names for letter in "SD"]


def _scaled(factor: Callable[[], Any], values: Callable[[], Array]) -> Any:
    """What is multiplied by zero is not read, so it may be unset, or not a number."""
    return value * values() if (value := factor()) else 0


@routine(*_real("axpy_v2"))
def axpy(call: Call, handle: int, n: int, alpha: int, x: int, incx: int, y: int, incy: int) -> None:
    work = Work(call, handle)
    if n > 0:
        factor, xs, ys = work.scalar("alpha", alpha), work.vector("x", x, n, incx), work.vector("y", y, n, incy)
        work.submit(ys, lambda: _scaled(factor, xs.read) + ys.read())


@routine(*_real("scal_v2"))
def scal(call: Call, handle: int, n: int, alpha: int, x: int, incx: int) -> None:
    work = Work(call, handle)
    if n > 0 and incx > 0:
        factor, xs = work.scalar("alpha", alpha), work.vector("x", x, n, incx)
        work.submit(xs, lambda: factor() * xs.read())


@routine(*_real("copy_v2"))
def copy(call: Call, handle: int, n: int, x: int, incx: int, y: int, incy: int) -> None:
    work = Work(call, handle)
    work.submit(work.vector("y", y, n, incy), work.vector("x", x, n, incx).read)


@routine(*_real("dot_v2"))
def dot(call: Call, handle: int, n: int, x: int, incx: int, y: int, incy: int, result: int) -> None:
    work = Work(call, handle)
    xs, ys = work.vector("x", x, n, incx), work.vector("y", y, n, incy)
    work.reduce(result, lambda: np.sum(xs.read() * ys.read()))  # by pairs, like a GPU, so long sums stay accurate


@routine(*_real("nrm2_v2", "asum_v2"), "Isamax_v2", "Idamax_v2", "Isamin_v2", "Idamin_v2")
def magnitude(call: Call, handle: int, n: int, x: int, incx: int, result: int) -> None:
    work, name = Work(call, handle), call.name[-4:]
    xs = work.vector("x", x, n if incx > 0 else 0, incx)
    of = _MAGNITUDES[name]
    work.reduce(result, lambda: of(np.abs(xs.read())) if xs.span else 0, np.int32 if name[:2] == "am" else None)


def _norm(sizes: Array) -> Any:
    """Scaled, so that no square overflows."""
    largest = sizes.max()
    return largest * np.sqrt(np.sum(np.square(sizes / np.float64(largest)))) if 0 < largest < np.inf else largest


_MAGNITUDES: dict[str, Callable[[Array], Any]] = {
    "nrm2": _norm,
    "asum": np.sum,
    "amax": lambda sizes: sizes.argmax() + 1,
    "amin": lambda sizes: sizes.argmin() + 1,
}


@routine(*_real("gemv_v2"))
def gemv(
    call: Call,
    handle: int,
    op: int,
    m: int,
    n: int,
    alpha: int,
    a: int,
    lda: int,
    x: int,
    incx: int,
    beta: int,
    y: int,
    incy: int,
) -> None:
    work = Work(call, handle)
    at_least(0, m=m, n=n)
    rows, cols = (n, m) if op else (m, n)
    matrix = work.matrix("A", a, op, rows, cols, lda)
    check(incy, "incy is 0")  # cuBLAS 13 takes an incx of 0
    if m and n:
        xs, ys = work.vector("x", x, cols, incx), work.vector("y", y, rows, incy)
        new, old = work.scalar("alpha", alpha), work.scalar("beta", beta)
        work.submit(ys, lambda: _scaled(new, lambda: matrix.read()[0] @ xs.read()) + _scaled(old, ys.read))


@routine(*_real("ger_v2"))
def ger(
    call: Call, handle: int, m: int, n: int, alpha: int, x: int, incx: int, y: int, incy: int, a: int, lda: int
) -> None:
    work = Work(call, handle)
    at_least(0, m=m, n=n)
    check(incx and incy, "an increment is 0")
    matrix, factor = work.matrix("A", a, 0, m, n, lda), work.scalar("alpha", alpha)
    xs, ys = work.vector("x", x, m, incx), work.vector("y", y, n, incy)
    work.submit(matrix, lambda: _scaled(factor, lambda: np.outer(xs.read(), ys.read())) + matrix.read())


@routine(*_real("geam"))
def geam(call: Call, handle: int, op_a: int, op_b: int, m: int, n: int, *rest: int) -> None:
    alpha, a, lda, beta, b, ldb, c, ldc = rest
    work = Work(call, handle)
    at_least(0, m=m, n=n)
    left, right = work.matrix("A", a, op_a, m, n, lda), work.matrix("B", b, op_b, m, n, ldb)
    first, second = work.scalar("alpha", alpha), work.scalar("beta", beta)
    work.submit(work.matrix("C", c, 0, m, n, ldc), lambda: _scaled(first, left.read) + _scaled(second, right.read))


@routine(*_real("gemm_v2"), "Hgemm")
def gemm(call: Call, handle: int, *words: int) -> None:
    *sizes, alpha, a, lda, b, ldb, beta, c, ldc = words
    gemm_batch(call, handle, *sizes, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1)


@routine(*_real("gemmStridedBatched"), "HgemmStridedBatched")
def gemm_batch(call: Call, handle: int, *words: int) -> None:
    work = Work(call, handle)
    _multiply(work, work.dtype, work.dtype, *words)


@routine("GemmEx")
def gemm_ex(call: Call, handle: int, *words: int) -> None:
    *sizes, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute, algo = words
    matrices = (a, a_type, lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0)
    gemm_batch_ex(call, handle, *sizes, alpha, *matrices, 1, compute, algo)


@routine("GemmStridedBatchedEx")
def gemm_batch_ex(call: Call, handle: int, *words: int) -> None:
    *start, a_type, lda, step_a, b, b_type, ldb, step_b, beta, c, c_type, ldc, step_c, count, compute, _algo = words
    if compute not in _COMPUTE_TYPES or not {a_type, b_type, c_type} <= _DATA_TYPES.keys():
        raise Refusal(f"{call.name} on integer, complex or 8-bit types")
    scalars, pairs = _COMPUTE_TYPES[compute]
    work, pair = Work(call, handle, scalars), (_DATA_TYPES[a_type], _DATA_TYPES[c_type])
    if a_type != b_type or pair not in pairs:
        raise BlasFailure(Status.NOT_SUPPORTED, "the types of A, B, C and the computation do not go together")
    _multiply(work, *pair, *start, lda, step_a, b, ldb, step_b, beta, c, ldc, step_c, count)


def _multiply(work: Work, given: Any, made: Any, op_a: int, op_b: int, m: int, n: int, k: int, *rest: int) -> None:
    alpha, a, lda, step_a, b, ldb, step_b, beta, c, ldc, step_c, count = rest
    at_least(0, m=m, n=n, k=k, batchCount=count)
    left = work.matrix("A", a, op_a, m, k, lda, count, step_a, given)
    right = work.matrix("B", b, op_b, k, n, ldb, count, step_b, given)
    target = work.matrix("C", c, 0, m, n, ldc, count, step_c, made)
    if target.span:
        new, old = work.scalar("alpha", alpha), work.scalar("beta", beta)
        work.submit(target, lambda: _scaled(new, lambda: left.read() @ right.read()) + _scaled(old, target.read))
