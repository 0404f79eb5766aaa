"""Edge values of each type, as bit patterns. The first CORE of each are paired with each other in every way."""

import math
import random
import struct

CORE = 13
_FLOATS = [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 1 / 3, -2.5]
_ORDINARY = [0.5, -0.5, 1.5, 2.5, 3.0, -0.75, math.pi, 0.1, 7.0, 10.25, -100.7, 127.5, 128.0, -128.5, 255.5, 256.0]
_LIMITS = [448.0, 464.0, 465.0, 2.0**-9, 2.0**-10, 57344.0, 61440.0, 32767.5, -32768.5, 65504.0]
_WIDE = [65519.0, 65520.0, 65535.5, 2.0**-14, 2.0**-24, 2.0**-25, 1.5 * 2.0**-24, 1 + 2.0**-11, 1 + 3 * 2.0**-11]
_WIDE += [1 + 2.0**-8, 2.0**31, -(2.0**31), 2.0**32, 2.0**63, -(2.0**63), 2.0**64, 2.0**127, 1e-20, 1e20]
_DOUBLES = [1 + 2.0**-24, 1 + 2.0**-11 + 2.0**-40, 2.0**31 - 0.5, 2.0**-149, 2.0**-150, 2.0**-127, 1e39, 1e-300, 1e300]


def _integers(bits):
    top = 1 << bits - 1
    core = [0, 1, -1, 2, 7, top, top - 1, top + 1, -7, bits - 1, bits, 0xDEADBEEFCAFEF00D, 0x0123456789ABCDEF]
    more = [3, 8, 24, 33, 127, 128, 255, 256, -128, -129, 0x7FFF, 0x8000, 0xFFFF, 0x10000, -0x8001, 0x7FFFFF, 0x800000]
    more += [2**24 + 1, 2**24 + 3, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**53 + 1, -(2**53) - 3, 0x80FF7F01, 2049, 65520]
    return list(dict.fromkeys(each % (2 * top) for each in core + more))


def _floats(code, fraction_bits, numbers, shift=0):
    sign = 1 << 8 * struct.calcsize(code) - 1 - shift
    one, infinity, *patterns = (
        int.from_bytes(struct.pack(code, each), "little") >> shift for each in (1.0, math.inf, *numbers)
    )
    smallest_normal = 1 << fraction_bits
    core = [1, sign | smallest_normal - 1, infinity - 1, one + 1]
    more = [smallest_normal, smallest_normal + 1, one - 1, sign | infinity - 1, infinity + 1, sign | infinity + 5]
    return patterns[: len(_FLOATS)] + core + patterns[len(_FLOATS) :] + more


def _pairs(halves, bits):
    return [low | halves[(7 * index + 3) % len(halves)] << bits for index, low in enumerate(halves)]


POOLS = {f"{kind}{bits}": _integers(bits) for kind in "bus" for bits in (8, 16, 32, 64)}
POOLS |= {
    "pred": [0, 1],
    "count": [0, 1, 4, 8, 15, 16, 24, 31, 32, 33, 63, 64, 255, 256, 257, 0xFFFFFFFF],
    "lane": [0, 1, 2, 3, 5, 7, 8, 15, 16, 17, 30, 31],
    "f16": _floats("<e", 10, _FLOATS + _ORDINARY + _LIMITS),
    "bf16": _floats("<f", 7, _FLOATS + _ORDINARY + _LIMITS + _WIDE, 16),
    "f32": _floats("<f", 23, _FLOATS + _ORDINARY + _LIMITS + _WIDE),
    "f64": _floats("<d", 52, _FLOATS + _ORDINARY + _LIMITS + _WIDE + _DOUBLES),
    "e4m3x2": _pairs(range(256), 8),
    "e5m2x2": _pairs(range(256), 8),
}
POOLS |= {f"{kind}x2": _pairs(POOLS[kind], 16) for kind in ("f16", "bf16")}


def operands(kinds):
    """A list of values for each operand. The length is a multiple of 32."""
    pools, chance = [POOLS[kind] for kind in kinds], random.Random(0).random
    if len(pools) == 1:
        return [(pools[0] * 32)[: -(-len(pools[0]) // 32) * 32]]
    columns = [[pool[int(chance() * len(pool))] for _ in range(224)] for pool in pools]
    for row in range(CORE * CORE):
        for column, pool, index in zip(columns, pools, divmod(row, CORE), strict=False):
            column[row] = pool[index % len(pool)]
    return columns


def numbers(code, count, low, high, seed=0):
    """Packed random numbers. `code` is one of `struct`, or "bf16"."""
    chance = random.Random(seed).random
    drawn = [low + chance() * (high - low) for _ in range(count)]
    if code == "bf16":
        return b"".join(struct.pack("<f", each)[2:] for each in drawn)
    return struct.pack(f"<{count}{code}", *(drawn if code in "efd" else map(int, drawn)))
