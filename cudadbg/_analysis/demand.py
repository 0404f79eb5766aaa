"""Which bits of a register can have any effect."""

from __future__ import annotations

from cudadbg._analysis.dataflow import Code
from cudadbg._ptx.model import TYPE_BYTES, Group, Imm, Instruction, Operand, Reg, Sink

_ALL = -1
_MAX_DEPTH = 8


class Demand:
    """Follows the instructions that take packed values apart. Any other use counts for all of the bits."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._known: dict[str, int] = {}

    def of(self, operand: Operand, depth: int = _MAX_DEPTH) -> int:
        """A mask."""
        if isinstance(operand, Sink):
            return 0
        if not isinstance(operand, Reg) or not depth:
            return _ALL
        if operand.name not in self._known:
            self._known[operand.name], bits = _ALL, 0  # in case it feeds itself
            for use in self._code.uses.get(operand.name, ()):
                bits |= self._by(use, operand, depth - 1)
            self._known[operand.name] = bits & _mask(self._code.function.registers[operand.name])
        return self._known[operand.name]

    def _by(self, use: Instruction, register: Reg, depth: int) -> int:
        if not use.types or len(use.mods) != len(use.types) or len(use.operands) < 2:
            return _ALL
        kind, (result, source, *others) = use.types[-1], use.operands
        width = 8 * TYPE_BYTES[kind]
        if use.op == "mov" and isinstance(result, Group):
            part = width // len(result.items)
            return sum((self.of(each, depth) & (1 << part) - 1) << at * part for at, each in enumerate(result.items))
        if use.op == "mov" and isinstance(source, Group) and source.items.count(register) == 1:
            return self.of(result, depth) >> source.items.index(register) * (width // len(source.items))
        if not all(each[0] in "bus" and each[1].isdigit() for each in use.types):
            return _ALL
        if use.op == "prmt" and isinstance(selector := others[1], Imm):
            picks = {selector.value >> 4 * at & 7 for at in range(4) if self.of(result, depth) >> 8 * at & 0xFF}
            return sum({0xFF << 8 * (pick % 4) for pick in picks if use.operands[1 + pick // 4] == register})
        numbers = [each.value for each in others if isinstance(each, Imm)]
        if source != register or len(numbers) != len(others):
            return _ALL
        match use.op, numbers:
            case "mov", []:
                return self.of(result, depth)
            case "and", [mask]:
                return self.of(result, depth) & mask
            case "shl", [count] if 0 <= count < width:
                return self.of(result, depth) >> count
            case "shr", [count] if 0 <= count < width:
                return _field(self.of(result, depth), count, width - count, kind[0] == "s")
            case "bfe", [start, length] if 0 <= start < start + length <= width:
                return _field(self.of(result, depth), start, length, kind[0] == "s")
            case "cvt", []:
                return _field(self.of(result, depth), 0, 8 * min(TYPE_BYTES[each] for each in use.types), True)
        return _ALL


def _field(wanted: int, start: int, length: int, signed: bool) -> int:
    """The bits behind those wanted of a field that was taken out and extended."""
    sign = 1 << length - 1 if signed and wanted >> length else 0
    return (wanted & (1 << length) - 1 | sign) << start


def _mask(kind: str) -> int:
    return (1 << 8 * TYPE_BYTES[kind]) - 1
