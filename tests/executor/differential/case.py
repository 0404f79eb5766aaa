"""One case: a few lines of PTX, and the kernel around them.

The lines read `a0`, `a1`... and write `d0`, `d1`... They may use `t` (the thread's index in its block), `lane`, `data`
(the address of a writable copy of `Case.data`), `texture`, the shared array `tile`, and the scratch registers
`p0`, `h0`, `r0` and `l0` and on.
"""

import lzma
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from .values import operands

HEADER = ".version 8.3\n.target sm_90\n.address_size 64\n"
DATA_BYTES = 1 << 15
RECORDED = Path(__file__).parent / "recorded"
_WORDS = ("f16x2", "bf16x2", "tf32", "count", "lane")


def register_type(kind):
    if kind in ("pred", "f32", "f64"):
        return kind
    return "b64" if kind.endswith("64") else "b32" if kind.endswith("32") or kind in _WORDS else "b16"


@dataclass
class Case:
    name: str
    code: str
    outputs: str  # their types
    inputs: str = ""
    block: int = 32
    blocks: int = 1  # if there are no inputs, or `columns` gives them
    cluster: int = 0
    data: bytes = b""
    texture: dict = field(default_factory=dict)  # as `Texture` takes them; `data` holds the texels
    surface: bool = False
    given: list | None = None  # the inputs' values, in place of edge values
    relative: float = 0  # the error allowed to an instruction that PTX calls approximate
    absolute: float = 0

    @cached_property
    def columns(self):
        values = self.given or (operands(self.inputs.split()) if self.inputs else [[0] * self.block * self.blocks])
        return np.array(values, np.uint64)

    @property
    def rows(self):
        return self.columns.shape[1]

    def kernel(self, symbol, *, one_thread_blocks=False):
        """With `one_thread_blocks`, every value is the same in all the lanes of a warp."""
        lines = [
            f".visible .entry {symbol}(.param .u64 in, .param .u64 out, .param .u64 bytes, .param .u64 object)",
            f".reqnctapercluster {self.cluster} {{" if self.cluster else "{",
            ".reg .pred p<4>, truth; .reg .b16 h<8>; .reg .b32 r<32>, t, lane, row, size; .reg .b64 l<16>;",
            ".reg .b64 from, to, wide, data, texture; .shared .align 128 .b8 tile[8192];",
            "mov.u32 t, %tid.x; mov.u32 lane, %laneid; mov.u32 row, %ctaid.x; mov.u32 size, %ntid.x;",
            "" if one_thread_blocks else "mad.lo.u32 row, row, size, t;",
            "ld.param.u64 from, [in]; ld.param.u64 to, [out]; ld.param.u64 data, [bytes];",
            "ld.param.u64 texture, [object]; mad.wide.u32 from, row, 8, from; mad.wide.u32 to, row, 8, to;",
        ]
        results = []
        for index, kind in enumerate(map(register_type, self.inputs.split())):
            at = f"[from+{8 * self.rows * index}]"
            lines.append(f".reg .{kind} a{index};")
            if kind == "pred":
                lines.append(f"ld.global.u64 wide, {at}; setp.ne.u64 a{index}, wide, 0;")
            else:
                lines.append(f"ld.global.{kind} a{index}, {at};")
        for index, kind in enumerate(map(register_type, self.outputs.split())):
            at = f"[to+{8 * self.rows * index}]"
            lines.append(f".reg .{kind} d{index};")
            if kind == "pred":
                results.append(f"selp.u64 wide, 1, 0, d{index}; st.global.u64 {at}, wide;")
            else:
                results.append(f"st.global.{kind} {at}, d{index};")
        return "\n".join([*lines, self.code, *results, "ret;\n}\n"])


def instruction(opcode, output, inputs, **options):
    names = ", ".join(f"a{index}" for index in range(len(inputs.split())))
    return Case(opcode, f"{opcode} d0, {names};", output, inputs, **options)


def registers(letter, count, first=0):
    return "{" + ", ".join(f"{letter}{first + index}" for index in range(count)) + "}"


def save(path, results):
    path.write_bytes(lzma.compress(msgspec.msgpack.encode(results), preset=9))


def recording(family):
    """The output buffer of each case, by its name."""
    return msgspec.msgpack.decode(lzma.decompress((RECORDED / f"{family}.xz").read_bytes()))
