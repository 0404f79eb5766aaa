"""Compiles a term for the lanes of a warp at once, so that a condition costs little beside the code that it is on.

The result is a native function of a warp, a frame, a mask of lanes, and room for 32 words.
"""

from __future__ import annotations

import hashlib

from cudadbg._cpu.dsl.compiler import PREFIX
from cudadbg._cpu.dsl.language import offset_of
from cudadbg._cpu.executor.jit import jit
from cudadbg._cpu.machine.records import LOCAL_WINDOW, Block, Grid, Warp
from cudadbg._cpu.tools.stepper.hooks import convert_lanes, load_lanes
from cudadbg._symbols.terms import SINGLE, Op, Term, signed

_WORDS, _FLOATS, _BITS = "<32 x i64>", "<32 x double>", "<32 x i1>"
_PLAIN = {Op.ADD: "add", Op.SUBTRACT: "sub", Op.MULTIPLY: "mul", Op.AND: "and", Op.OR: "or", Op.XOR: "xor"}
_FLOAT_OPS = {Op.FLOAT_ADD: "fadd", Op.FLOAT_SUBTRACT: "fsub", Op.FLOAT_MULTIPLY: "fmul", Op.FLOAT_DIVIDE: "fdiv"}
_FLOAT_TESTS = {Op.FLOAT_EQUAL: "oeq", Op.FLOAT_LESS: "olt", Op.FLOAT_AT_MOST: "ole"}
_DECLARATIONS = f"""
declare i64 @{PREFIX}{load_lanes.__name__}(i64, i64, i64, i64)
declare i64 @{PREFIX}{convert_lanes.__name__}(i64, i64, i64, i64)
declare {_WORDS} @llvm.fptosi.sat.v32i64.v32f64({_FLOATS})
"""


def compile_values(term: Term) -> int:
    """Its function leaves the values in the room, and returns the lanes that have none."""
    code = _Code()
    code.store(code.of(term, "%lanes"))
    return code.load()


def compile_test(term: Term) -> int:
    """Its function returns the lanes in which the term is true, or has no value."""
    code = _Code()
    code.doubt(code.true_lanes(code.of(term, "%lanes")), "%lanes")
    return code.load()


def _all(number: int) -> str:
    return "<" + ", ".join([f"i64 {signed(number)}"] * 32) + ">"


class _Code:
    def __init__(self) -> None:
        self._lines = ["%lanes = trunc i64 %mask to i32", "%room = inttoptr i64 %at to ptr"]
        self._doubts = "0"

    def load(self) -> int:
        body = "\n".join([*self._lines, f"%result = zext i32 {self._doubts} to i64", "ret i64 %result"])
        name = "formula." + hashlib.sha256(body.encode()).hexdigest()[:32]
        header = f"define i64 @{name}(i64 %warp, i64 %frame, i64 %mask, i64 %at) nounwind"
        jit().load_routine(name, lambda: f"{_DECLARATIONS}{header} {{\n{body}\n}}")
        return jit().address(name)

    def of(self, term: Term, lanes: str) -> str:
        """`lanes` are those that need it."""
        if term.op <= Op.UNKNOWN:
            return self._leaf(term, lanes)
        first = self.of(term.operands[0], lanes)
        if term.op < Op.ADD:
            return self._unary(term, first, lanes)
        if term.op < Op.CHOOSE:
            return self._binary(term, first, self.of(term.operands[1], lanes), lanes)
        chosen = self._emit(f"and i32 {lanes}, {self.true_lanes(first)}")
        yes, no = self.of(term.operands[1], chosen), self.of(term.operands[2], self._emit(f"xor i32 {lanes}, {chosen}"))
        return self._select(self._test("ne", first, _all(0)), yes, no)

    def true_lanes(self, value: str) -> str:
        return self._emit(f"bitcast {_BITS} {self._test('ne', value, _all(0))} to i32")

    def doubt(self, which: str, lanes: str) -> None:
        self._doubts = self._emit(f"or i32 {self._doubts}, {self._emit(f'and i32 {which}, {lanes}')}")

    def store(self, value: str) -> None:
        self._lines.append(f"store {_WORDS} {value}, ptr %room, align 8")

    def _leaf(self, term: Term, lanes: str) -> str:
        op, value = term.op, term.value
        if op == Op.UNKNOWN:
            self.doubt("-1", lanes)
        if op in (Op.CONSTANT, Op.UNKNOWN):
            return _all(value)
        if op == Op.LOCAL:
            return self._spread(self._emit(f"add i64 {self._emit('lshr i64 %frame, 32')}, {LOCAL_WINDOW + value}"))
        if op == Op.SPECIAL and value >= 3:
            owner, record, name = (("block", Block, "x"), ("grid", Grid, "block_size"), ("grid", Grid, "size"))[
                value // 3 - 1
            ]
            return self._spread(self._read("i64", self._of_warp(owner), offset_of(record, name) + value % 3 * 8))
        if op == Op.SPECIAL:
            base, offset = self._of_warp("thread_ids"), 128 * value
        else:
            base = self._emit(f"add i64 {self._of_warp('registers')}, {self._emit('and i64 %frame, 4294967295')}")
            offset = value & 0xFFFFFFFF
            self.doubt(self._emit(f"xor i32 {self._read('i32', base, value >> 32)}, -1"), lanes)
        if op == Op.LONG:
            return self._read(_WORDS, base, offset)
        return self._emit(f"zext <32 x i32> {self._read('<32 x i32>', base, offset)} to {_WORDS}")

    def _unary(self, term: Term, a: str, lanes: str) -> str:
        op, value = term.op, term.value
        if op in (Op.SIGNED, Op.UNSIGNED):
            shifted = self._emit(f"shl {_WORDS} {a}, {_all(64 - value)}")
            return self._emit(f"{'ashr' if op == Op.SIGNED else 'lshr'} {_WORDS} {shifted}, {_all(64 - value)}")
        if op == Op.FLOAT:
            return self._words(self._emit(f"{'sitofp' if value else 'uitofp'} {_WORDS} {a} to {_FLOATS}"))
        if op == Op.TRUNCATE:
            return self._emit(f"call {_WORDS} @llvm.fptosi.sat.v32i64.v32f64({_FLOATS} {self._floats(a)})")
        if (op, value) == (Op.WIDEN, SINGLE):
            singles = self._emit(
                f"bitcast <32 x i32> {self._emit(f'trunc {_WORDS} {a} to <32 x i32>')} to <32 x float>"
            )
            return self._words(self._emit(f"fpext <32 x float> {singles} to {_FLOATS}"))
        if (op, value) == (Op.NARROW, SINGLE):
            singles = self._emit(f"fptrunc {_FLOATS} {self._floats(a)} to <32 x float>")
            return self._emit(
                f"zext <32 x i32> {self._emit(f'bitcast <32 x float> {singles} to <32 x i32>')} to {_WORDS}"
            )
        self.store(a)
        helper, first = (load_lanes, "%warp") if op == Op.LOAD else (convert_lanes, int(op == Op.WIDEN))
        mask = self._emit(f"zext i32 {lanes} to i64")
        failed = self._emit(f"call i64 @{PREFIX}{helper.__name__}(i64 {first}, i64 {mask}, i64 {value}, i64 %at)")
        self.doubt(self._emit(f"trunc i64 {failed} to i32"), lanes)
        return self._emit(f"load {_WORDS}, ptr %room, align 8")

    def _binary(self, term: Term, a: str, b: str, lanes: str) -> str:
        op, is_signed = term.op, term.value
        if op in _PLAIN:
            return self._emit(f"{_PLAIN[op]} {_WORDS} {a}, {b}")
        if op in _FLOAT_OPS:
            return self._words(self._emit(f"{_FLOAT_OPS[op]} {_FLOATS} {self._floats(a)}, {self._floats(b)}"))
        if op in _FLOAT_TESTS:
            test = self._emit(f"fcmp {_FLOAT_TESTS[op]} {_FLOATS} {self._floats(a)}, {self._floats(b)}")
            return self._emit(f"zext {_BITS} {test} to {_WORDS}")
        if op in (Op.EQUAL, Op.LESS):
            test = self._test("eq" if op == Op.EQUAL else "slt" if is_signed else "ult", a, b)
            return self._emit(f"zext {_BITS} {test} to {_WORDS}")
        if op in (Op.SHIFT_LEFT, Op.SHIFT_RIGHT):
            fits = self._test("ult", b, _all(64))
            shift = "shl" if op == Op.SHIFT_LEFT else "ashr" if is_signed else "lshr"
            shifted = self._emit(f"{shift} {_WORDS} {a}, {self._select(fits, b, _all(63))}")
            return shifted if shift == "ashr" else self._select(fits, shifted, _all(0))
        # The processor traps on these divisors. Python will tell what they give.
        is_odd = self._test("ult", self._emit(f"add {_WORDS} {b}, {_all(is_signed)}"), _all(1 + is_signed))
        self.doubt(self._emit(f"bitcast {_BITS} {is_odd} to i32"), lanes)
        name = "us"[is_signed] + ("div" if op == Op.DIVIDE else "rem")
        return self._emit(f"{name} {_WORDS} {a}, {self._select(is_odd, _all(1), b)}")

    def _emit(self, instruction: str) -> str:
        self._lines.append(f"%v{len(self._lines)} = {instruction}")
        return f"%v{len(self._lines) - 1}"

    def _test(self, how: str, a: str, b: str) -> str:
        return self._emit(f"icmp {how} {_WORDS} {a}, {b}")

    def _select(self, test: str, yes: str, no: str) -> str:
        return self._emit(f"select {_BITS} {test}, {_WORDS} {yes}, {_WORDS} {no}")

    def _floats(self, words: str) -> str:
        return self._emit(f"bitcast {_WORDS} {words} to {_FLOATS}")

    def _words(self, floats: str) -> str:
        return self._emit(f"bitcast {_FLOATS} {floats} to {_WORDS}")

    def _spread(self, word: str) -> str:
        first = self._emit(f"insertelement {_WORDS} undef, i64 {word}, i32 0")
        return self._emit(f"shufflevector {_WORDS} {first}, {_WORDS} undef, <32 x i32> zeroinitializer")

    def _of_warp(self, name: str) -> str:
        return self._read("i64", "%warp", offset_of(Warp, name))

    def _read(self, kind: str, base: str, offset: int) -> str:
        pointer = self._emit(f"inttoptr i64 {self._emit(f'add i64 {base}, {offset}')} to ptr")
        return self._emit(f"load {kind}, ptr {pointer}, align 4")
