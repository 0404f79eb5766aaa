"""Which lane and register holds each item of a matrix. `wmma` leaves that open, so those layouts are a Hopper's."""

from __future__ import annotations

from dataclasses import dataclass

ITEM_BITS = {"f16": 16, "bf16": 16, "tf32": 32, "f32": 32, "f64": 64, "s32": 32}
ITEM_BITS |= {"s8": 8, "u8": 8, "s4": 4, "u4": 4, "b1": 1}


@dataclass(frozen=True)
class Fragment:
    part: str  # "a", "b" or "c"
    shape: tuple[int, ...]  # m, n, k
    kind: str

    @property
    def bits(self) -> int:
        return ITEM_BITS[self.kind]

    @property
    def register_bits(self) -> int:
        return max(self.bits, 32)

    @property
    def per_register(self) -> int:
        return self.register_bits // self.bits

    @property
    def size(self) -> tuple[int, int]:
        m, n, k = self.shape
        return {"a": (m, k), "b": (k, n), "c": (m, n)}[self.part]

    @property
    def registers(self) -> int:
        """A `wmma` fragment of halves repeats them until it has eight."""
        return self.size[0] * self.size[1] // 32 // self.per_register

    def position(self, lane: int, item: int) -> tuple[int, int]:
        """The row and column of a lane's item."""
        m, n, k = self.shape
        if n == 32:  # the hardware computes the transposed product
            column, row = Fragment({"a": "b", "b": "a", "c": "c"}[self.part], (n, m, k), self.kind).position(lane, item)
            return row, column
        run = 2 if self.part == "c" else self.per_register
        tile, across = item // run, lane % 4 * run + item % run
        width = 4 * run
        if self.part == "b":
            tiles_down = k // width
            return tile % tiles_down * width + across, tile // tiles_down * 8 + lane // 4
        # Tiles go down 16 rows, then across, then to the next 16 rows.
        tiles_down, tiles_across = min(m // 8, 2), self.size[1] // width
        row = tile % tiles_down * 8 + tile // (tiles_down * tiles_across) * 16 + lane // 4
        return row, tile // tiles_down % tiles_across * width + across

    def places(self) -> list[int]:
        """Row by row, where each item is when the registers are stored one after another."""
        found, per = {}, self.per_register
        for item in range(self.registers * per):
            for lane in range(32):
                found[self.position(lane, item)] = (item // per * 32 + lane) * per + item % per
        return [found[row, column] for row in range(self.size[0]) for column in range(self.size[1])]
