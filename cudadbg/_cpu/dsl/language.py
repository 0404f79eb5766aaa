"""The vocabulary of native code.

A `@native` function is never run by Python. Its values are 64-bit signed integers that wrap, doubles, and pointers to
records and arrays. It may use assignment, `if`, `while`, `for` over `range` or `lanes`, module-level constants, and
calls to other native functions and to the primitives here. `//` and `%` round toward zero.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Any]] = {}
PRIMITIVES: dict[str, str] = {}
INLINED: set[str] = set()


class Pointer:
    """`Kind(address)` is a cast, in native code and in Python alike."""

    __slots__ = ("address",)
    address: int

    def __init__(self, address: int) -> None:
        object.__setattr__(self, "address", address)

    def __bool__(self) -> bool:
        return self.address != 0


class Field(NamedTuple):
    offset: int
    kind: type
    inline: bool  # stored in place, and not as a pointer


class Record(Pointer):
    """Annotations declare 8-byte fields. `Annotated[Kind, count]` stores a record, or an array's items, in place."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        offset, kind, inline = fields(type(self))[name]
        if inline:
            return kind(self.address + offset)
        if kind is float:
            return ctypes.c_double.from_address(self.address + offset).value
        return kind(ctypes.c_int64.from_address(self.address + offset).value)

    def __setattr__(self, name: str, value: Any) -> None:
        offset, kind, _ = fields(type(self))[name]
        cell = (ctypes.c_double if kind is float else ctypes.c_int64).from_address(self.address + offset)
        cell.value = value.address if isinstance(value, Pointer) else value


class Array(Pointer, Generic[T]):
    __slots__ = ()
    item: ClassVar[type]
    scalar: ClassVar[tuple[str, Any]] = ("", None)  # LLVM's and ctypes' type; none for an array of records

    def __getitem__(self, index: int) -> T:
        at = self.address + index * stride(type(self))
        found: T = self.scalar[1].from_address(at).value if self.scalar[0] else self.item(at)
        return found

    def __setitem__(self, index: int, value: T) -> None:
        self.scalar[1].from_address(self.address + index * stride(type(self))).value = value


class Bytes(Array[int]):
    item, scalar = int, ("i8", ctypes.c_uint8)


class Halves(Array[int]):
    item, scalar = int, ("i16", ctypes.c_uint16)


class Words(Array[int]):
    item, scalar = int, ("i32", ctypes.c_uint32)


class Longs(Array[int]):
    item, scalar = int, ("i64", ctypes.c_int64)


class Doubles(Array[float]):
    item, scalar = float, ("double", ctypes.c_double)


@cache
def _layout(record: type) -> tuple[dict[str, Field], int]:
    found, offset = {}, 0
    for name, hint in get_type_hints(record, include_extras=True).items():
        if name == "address":
            continue
        if get_origin(hint) is Annotated:
            kind, count = get_args(hint)
            size = count * stride(kind) if issubclass(kind, Array) else size_of(kind)
            offset += -offset % (64 if size >= 128 else 8)
            found[name] = Field(offset, kind, True)
        else:
            found[name], size = Field(offset, hint, False), 8
        offset += size + -size % 8
    return found, offset


def fields(record: type) -> dict[str, Field]:
    return _layout(record)[0]


def offset_of(record: type, name: str) -> int:
    return _layout(record)[0][name].offset


def size_of(record: type) -> int:
    return _layout(record)[1]


def stride(array: type[Array[Any]]) -> int:
    return ctypes.sizeof(array.scalar[1]) if array.scalar[0] else size_of(array.item)


def native(function: F) -> F:
    if function.__name__ in FUNCTIONS:
        raise NameError(f"two native functions are named {function.__name__}, and all share one namespace")
    FUNCTIONS[function.__name__] = function
    return function


def inlined(function: F) -> F:
    """A native function that is copied into its callers, where constant arguments prune it."""
    INLINED.add(function.__name__)
    return native(function)


def _primitive(function: F) -> F:
    """The docstring is the function's body in LLVM IR."""
    FUNCTIONS[function.__name__] = function
    PRIMITIVES[function.__name__] = function.__doc__ or ""
    return function


DECLARATIONS = """
declare i64 @llvm.ctpop.i64(i64)
declare i64 @llvm.cttz.i64(i64, i1)
declare double @llvm.floor.f64(double)
declare double @llvm.trunc.f64(double)
declare double @llvm.rint.f64(double)
declare double @llvm.fma.f64(double, double, double)
declare i64 @llvm.fptosi.sat.i64.f64(double)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.set.rounding(i32)
declare double @exp2(double)
declare double @log2(double)
declare double @sin(double)
declare double @cos(double)
declare double @tanh(double)
declare i32 @sched_yield()
declare i32 @clock_gettime(i32, ptr)
"""


def lanes(mask: int) -> Iterator[int]:
    """The positions of the bits that are set, lowest first."""
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


@_primitive
def count_bits(a: int) -> int:
    """%r = call i64 @llvm.ctpop.i64(i64 %a)"""
    raise NotImplementedError


@_primitive
def lowest_bit(a: int) -> int:
    """%r = call i64 @llvm.cttz.i64(i64 %a, i1 false)"""
    raise NotImplementedError


@_primitive
def below(a: int, b: int) -> int:
    """%unsigned = icmp ult i64 %a, %b
    %r = zext i1 %unsigned to i64"""
    raise NotImplementedError


@_primitive
def divide_unsigned(a: int, b: int) -> int:
    """%r = udiv i64 %a, %b"""
    raise NotImplementedError


@_primitive
def set_rounding(a: int) -> None:
    """%direction = trunc i64 %a to i32
    call void @llvm.set.rounding(i32 %direction)"""


@_primitive
def floor(a: float) -> float:
    """%r = call double @llvm.floor.f64(double %a)"""
    raise NotImplementedError


@_primitive
def toward_zero(a: float) -> float:
    """%r = call double @llvm.trunc.f64(double %a)"""
    raise NotImplementedError


@_primitive
def nearest_even(a: float) -> float:
    """%r = call double @llvm.rint.f64(double %a)"""
    raise NotImplementedError


@_primitive
def fused(a: float, b: float, c: float) -> float:
    """%r = call double @llvm.fma.f64(double %a, double %b, double %c)"""
    raise NotImplementedError


@_primitive
def truncate(a: float) -> int:
    """%r = call i64 @llvm.fptosi.sat.i64.f64(double %a)"""
    raise NotImplementedError


@_primitive
def as_double(a: int) -> float:
    """%r = bitcast i64 %a to double"""
    raise NotImplementedError


@_primitive
def double_bits(a: float) -> int:
    """%r = bitcast double %a to i64"""
    raise NotImplementedError


@_primitive
def as_single(a: int) -> float:
    """%word = trunc i64 %a to i32
    %single = bitcast i32 %word to float
    %r = fpext float %single to double"""
    raise NotImplementedError


@_primitive
def single_bits(a: float) -> int:
    """%single = fptrunc double %a to float
    %word = bitcast float %single to i32
    %r = zext i32 %word to i64"""
    raise NotImplementedError


@_primitive
def power_of_two(a: float) -> float:
    """%r = call double @exp2(double %a)"""
    raise NotImplementedError


@_primitive
def logarithm(a: float) -> float:
    """%r = call double @log2(double %a)"""
    raise NotImplementedError


@_primitive
def sine(a: float) -> float:
    """%r = call double @sin(double %a)"""
    raise NotImplementedError


@_primitive
def cosine(a: float) -> float:
    """%r = call double @cos(double %a)"""
    raise NotImplementedError


@_primitive
def hyperbolic_tangent(a: float) -> float:
    """%r = call double @tanh(double %a)"""
    raise NotImplementedError


@_primitive
def clear_bytes(at: int, size: int) -> None:
    """%p = inttoptr i64 %at to ptr
    call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 %size, i1 false)"""


@_primitive
def copy_bytes(to: int, source: int, size: int) -> None:
    """%p = inttoptr i64 %to to ptr
    %q = inttoptr i64 %source to ptr
    call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 %size, i1 false)"""


@_primitive
def swap_word(at: int, old: int, new: int) -> int:
    """%p = inttoptr i64 %at to ptr
    %expected = trunc i64 %old to i32
    %wanted = trunc i64 %new to i32
    %pair = cmpxchg ptr %p, i32 %expected, i32 %wanted seq_cst seq_cst
    %done = extractvalue {i32, i1} %pair, 1
    %r = zext i1 %done to i64"""
    raise NotImplementedError


@_primitive
def swap_long(at: int, old: int, new: int) -> int:
    """%p = inttoptr i64 %at to ptr
    %pair = cmpxchg ptr %p, i64 %old, i64 %new seq_cst seq_cst
    %done = extractvalue {i64, i1} %pair, 1
    %r = zext i1 %done to i64"""
    raise NotImplementedError


@_primitive
def seldom(a: int) -> int:
    """%is_true = icmp ne i64 %a, 0
    br i1 %is_true, label %yes, label %no, !prof !{!"branch_weights", i32 1, i32 2000}
    yes:
    br label %no
    no:
    %r = phi i64 [1, %yes], [0, %0]"""
    raise NotImplementedError


@_primitive
def add_long(at: int, amount: int) -> int:
    """%p = inttoptr i64 %at to ptr
    %r = atomicrmw add ptr %p, i64 %amount seq_cst"""
    raise NotImplementedError


@_primitive
def load_long(at: int) -> int:
    """%p = inttoptr i64 %at to ptr
    %r = load atomic i64, ptr %p acquire, align 8"""
    raise NotImplementedError


@_primitive
def store_long(at: int, value: int) -> None:
    """%p = inttoptr i64 %at to ptr
    store atomic i64 %value, ptr %p release, align 8"""


@_primitive
def yield_core() -> None:
    """%status = call i32 @sched_yield()"""


@_primitive
def real_time() -> int:
    """%time = alloca [2 x i64] ; clock 1 is CLOCK_MONOTONIC
    %status = call i32 @clock_gettime(i32 1, ptr %time)
    %parts = load [2 x i64], ptr %time
    %seconds = extractvalue [2 x i64] %parts, 0
    %rest = extractvalue [2 x i64] %parts, 1
    %whole = mul i64 %seconds, 1000000000
    %r = add i64 %whole, %rest"""
    raise NotImplementedError


@_primitive
def call(code: int, a: int, b: int, c: int, d: int) -> int:
    """%p = inttoptr i64 %code to ptr
    %r = call i64 %p(i64 %a, i64 %b, i64 %c, i64 %d)"""
    raise NotImplementedError
