"""Inlines the toolkit's small wrappers into -G PTX.

Without optimisation `atomicCAS` is two calls deep, and a loop around it could not be proven to hang. The result is
for the CPU back end only.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from cudadbg._ptx import effects
from cudadbg._ptx.model import TYPE_BYTES, Function, Group, Instruction, Module, PtxError, Sym
from cudadbg._ptx.parse import parse

_WRAPPERS = re.compile(r"/(?:device_(?:atomic_|double_)?functions|sm_\d+_\w+|math_functions)\.hpp$")
_LONGEST = 40  # instructions
_NAME = re.compile(r"[%$\w]+")
_LINE = re.compile(r"\.loc\s[^\n]*")
_LAST_OPERAND = re.compile(r"\]\s*,\s*(.+);", re.S)

Word = tuple[str, int]  # a parameter, and an offset in it


def inline_intrinsics(ptx: str) -> str:
    try:
        module = parse(ptx)
    except PtxError:
        return ptx
    inliner, parts, done = _Inliner(module), [], 0
    defined = (each for each in module.functions.values() if each.instructions)
    for function in sorted(defined, key=lambda each: each.instructions[0].start):
        assert function.body_start is not None
        start, end = function.body_start + 1, function.instructions[-1].end
        inliner.declarations.clear()
        body = inliner.expanded(function, start, end, {}, {})
        parts += [ptx[done:start], *inliner.declarations, body]
        done = end
    return "".join([*parts, ptx[done:]])


class _Inliner:
    def __init__(self, module: Module) -> None:
        self._module, self._numbers = module, itertools.count()
        self._is_small: dict[Function, bool] = {}
        self.declarations: list[str] = []

    def expanded(self, function: Function, at: int, end: int, names: dict[str, str], words: dict[Word, str]) -> str:
        """That part of its text with `names` replaced, and with the parameters in `words` passed in registers."""
        text, parts, bodies = self._module.text, [], {}

        def renamed(code: str) -> str:
            return _NAME.sub(lambda found: names.get(found[0], found[0]), _LINE.sub("", code)) if names else code

        for call in (each for each in function.instructions if each.op == "call"):
            callee = self._module.functions.get(effects.callee(call) or "")
            if callee and self._can_inline(callee) and (passed := self._pass(function, call, callee)):
                words = words | passed[0]
                bodies[call] = self._body(callee, passed[1])
        for each in function.instructions:
            register = words.get(_word(each) or ("", 0))
            if each in bodies:
                new = bodies[each]
            elif register and each.op == "st":
                value = _LAST_OPERAND.search(text, each.start, each.end)
                new = f"mov.{each.types[-1]} {register}, {renamed(value[1] if value else '')};"
            elif register:
                new = f"mov.{each.types[-1]} {renamed(effects.written(each)[0].partition('@')[0])}, {register};"
            elif each.op == "ret" and names:
                new = ""
            else:
                continue
            parts += [renamed(text[at : each.start]), new]
            at = each.end
        return "".join([*parts, renamed(text[at:end])])

    def _body(self, callee: Function, words: dict[Word, str]) -> str:
        number = next(self._numbers)
        registers = {name: f"%inlined{number}_{name.lstrip('%')}" for name in callee.registers if "@" not in name}
        self.declarations += [f"\n.reg .{callee.registers[old]} {new};" for old, new in registers.items()]
        labels = {name: f"$inlined{number}{name}" for name in callee.labels}
        start = min(callee.instructions[0].start, *callee.scope_starts[1:2], callee.instructions[-1].start)
        return self.expanded(callee, start, callee.instructions[-1].end, {"": ""} | registers | labels, words)

    def _pass(self, caller: Function, call: Instruction, callee: Function) -> tuple[dict[Word, str], ...] | None:
        """A register for each word that passes between them, by the caller's names and by the callee's."""
        groups = (each for each in call.operands if isinstance(each, Group))
        actual = [item.name for group in groups for item in group.items if isinstance(item, Sym)]
        formal = [each.name for each in (*callee.returns, *callee.params)]
        if call.guard or len(actual) != len(formal):
            return None
        as_formal = dict(zip(actual, formal, strict=True))
        sizes: dict[Word, set[int]] = {}
        for word, size in _accesses(caller, actual):
            sizes.setdefault((as_formal[word[0]], word[1]), set()).add(size)
        for word, size in _accesses(callee, formal):
            sizes.setdefault(word, set()).add(size)
        if any(offset or each not in ({2}, {4}, {8}) for (_, offset), each in sizes.items()):
            return None
        inner = {word: f"%passed{next(self._numbers)}_" for word in sizes}
        self.declarations += [f"\n.reg .b{8 * min(sizes[word])} {name};" for word, name in inner.items()]
        return {(name, 0): inner[own, 0] for name, own in as_formal.items() if (own, 0) in inner}, inner

    def _can_inline(self, function: Function) -> bool:
        if function not in self._is_small:
            self._is_small[function] = False  # in case it is recursive
            code, files = function.instructions, self._module.files
            callees = (self._module.functions.get(effects.callee(each) or "") for each in code if each.op == "call")
            self._is_small[function] = (
                0 < len(code) <= _LONGEST
                and [each for each in code if each.op == "ret"] == code[-1:]
                and all(each.space == "param" for each in function.variables.values())
                and all(not each.loc or _WRAPPERS.search(files.get(each.loc.file, "")) for each in code)
                and all(each and self._can_inline(each) for each in callees)
            )
        return self._is_small[function]


def _word(instruction: Instruction) -> Word | None:
    address = effects.address_of(instruction) if instruction.op in ("ld", "st") else None
    return (address.base.name, address.offset) if address and isinstance(address.base, Sym) else None


def _accesses(function: Function, parameters: list[str]) -> Iterator[tuple[Word, int]]:
    """With the size of each; 0 where a copy between registers would not do the same."""
    for each in function.instructions:
        if (word := _word(each)) and word[0] in parameters:
            size = TYPE_BYTES[each.types[-1]]
            is_plain = len(each.mods) == 2 and not each.guard
            widths = {TYPE_BYTES[function.registers[name]] for name in effects.written(each)}
            yield word, size if is_plain and widths <= {size} else 0
        elif each.op == "mov":
            yield from (((leaf.name, 0), 0) for leaf in effects.leaves(each.operands) if leaf.name in parameters)
