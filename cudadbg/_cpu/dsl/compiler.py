"""Translates the `@native` functions to LLVM IR."""

from __future__ import annotations

import ast
import inspect
import struct
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from cudadbg._cpu.dsl import language
from cudadbg._cpu.dsl.language import Array, Pointer

PREFIX = "cudadbg."  # keeps our names apart from the C library's
_ARITHMETIC: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "sdiv",
    ast.Mod: "srem",
    ast.LShift: "shl",
    ast.RShift: "ashr",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
}
_COMPARISONS: dict[type, tuple[str, str]] = {
    ast.Eq: ("eq", "oeq"),
    ast.NotEq: ("ne", "une"),
    ast.Lt: ("slt", "olt"),
    ast.LtE: ("sle", "ole"),
    ast.Gt: ("sgt", "ogt"),
    ast.GtE: ("sge", "oge"),
}


class _Value(NamedTuple):
    text: str
    kind: type


def translate() -> str:
    parts = [language.DECLARATIONS]
    for name, function in language.FUNCTIONS.items():
        hints = get_type_hints(function)
        result = _llvm_type(hints.pop("return"))
        parameters = ", ".join(f"{_llvm_type(kind)} %{parameter}" for parameter, kind in hints.items())
        if name in language.PRIMITIVES:
            linkage = "internal "
            body = language.PRIMITIVES[name] + ("\nret void" if result == "void" else f"\nret {result} %r")
        else:
            linkage, body = "", _Body(function).text()
        attributes = "nounwind" + " alwaysinline" * (name in language.INLINED)
        parts.append(f"define {linkage}{result} @{PREFIX}{name}({parameters}) {attributes} {{\n{body}\n}}")
    return "\n".join(parts)


def _llvm_type(kind: type) -> str:
    return "double" if kind is float else "void" if kind is type(None) else "i64"


@cache
def _definitions(module: Any) -> dict[str, ast.FunctionDef]:
    return {node.name: node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.FunctionDef)}


class _Body:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.lines: list[str] = []
        self.locals: dict[str, type] = {}
        self.loops: list[tuple[str, str]] = []  # where `continue` and `break` go
        self.count = 0

    def text(self) -> str:
        hints = get_type_hints(self.function)
        returns_nothing = hints.pop("return") is type(None)
        for name, kind in hints.items():
            self.set_local(name, _Value(f"%{name}", kind))
        self.block(_definitions(inspect.getmodule(self.function))[self.function.__name__].body)
        cells = [f"%{name}.cell = alloca {_llvm_type(kind)}" for name, kind in self.locals.items()]
        return "\n".join([*cells, *self.lines, "ret void" if returns_nothing else "unreachable"])

    def name(self) -> str:
        self.count += 1
        return f"n.{self.count}"

    def emit(self, instruction: str, kind: type = int) -> _Value:
        result = f"%{self.name()}"
        self.lines.append(f"{result} = {instruction}")
        return _Value(result, kind)

    def jump(self, target: str, then: str | None = None) -> None:
        self.lines += [f"br label %{target}", f"{then or self.name()}:"]

    def branch(self, test: ast.expr, yes: str, no: str, then: str) -> None:
        match test:
            case ast.BoolOp(op=op, values=[*early, last]):
                for part in early:
                    more = self.name()
                    self.branch(part, *((more, no) if isinstance(op, ast.And) else (yes, more)), then=more)
                self.branch(last, yes, no, then)
            case _:
                truth = self.emit(f"icmp ne i64 {self.value(test).text}, 0")
                self.lines += [f"br i1 {truth.text}, label %{yes}, label %{no}", f"{then}:"]

    def refuse(self, node: ast.AST) -> SyntaxError:
        return SyntaxError(f"not native code, in {self.function.__name__}: {ast.unparse(node)}")

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value=ast.Constant()):
                pass
            case ast.Expr():
                self.value(node.value)
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                for target, value in zip(targets, [self.value(each) for each in values], strict=True):
                    self.assign(target, value)
            case ast.Assign():
                value = self.value(node.value)
                for target in node.targets:
                    self.assign(target, value)
            case ast.AugAssign():
                self.assign(node.target, self.value(ast.BinOp(node.target, node.op, node.value)))
            case ast.Return():
                result = self.value(node.value) if node.value else _Value("", type(None))
                self.lines += [f"ret {_llvm_type(result.kind)} {result.text}", f"{self.name()}:"]
            case ast.If():
                yes, no, end = self.name(), self.name(), self.name()
                self.branch(node.test, yes, no, then=yes)
                self.block(node.body)
                self.jump(end, then=no)
                self.block(node.orelse)
                self.jump(end, then=end)
            case ast.While():
                top, body, end = self.name(), self.name(), self.name()
                self.jump(top, then=top)
                self.branch(node.test, body, end, then=body)
                self.loops.append((top, end))
                self.block(node.body)
                self.loops.pop()
                self.jump(top, then=end)
            case ast.For(target=ast.Name(id=item), iter=ast.Call(func=ast.Name(id=over), args=[limit])):
                self.counted_loop(item, over, limit, node.body)
            case ast.Continue() | ast.Break():
                self.jump(self.loops[-1][isinstance(node, ast.Break)])
            case _:
                raise self.refuse(node)

    def counted_loop(self, item: str, over: str, limit: ast.expr, body: list[ast.stmt]) -> None:
        left, at = f"_left{self.count}", f"_at{self.count}"
        self.set_local(left, self.value(limit))
        source = {
            "range": f"{at} = 0\nwhile {at} < {left}: {item} = {at}; {at} += 1",
            "lanes": f"while {left}: {item} = lowest_bit({left}); {left} &= {left} - 1",
        }
        statements = ast.parse(source[over]).body
        assert isinstance(statements[-1], ast.While)
        statements[-1].body += body
        self.block(statements)

    def set_local(self, name: str, value: _Value) -> None:
        if self.locals.setdefault(name, value.kind) is not value.kind:
            raise self.refuse(ast.Name(name))
        self.lines.append(f"store {_llvm_type(value.kind)} {value.text}, ptr %{name}.cell")

    def assign(self, target: ast.expr, value: _Value) -> None:
        if isinstance(target, ast.Name):
            self.set_local(target.id, value)
            return
        at, stored = self.place(target)
        if stored in ("i8", "i16", "i32"):
            value = self.emit(f"trunc i64 {value.text} to {stored}")
        self.lines.append(f"store {stored} {value.text}, ptr {at.text}")

    def place(self, node: ast.expr) -> tuple[_Value, str]:
        """A pointer to a field or an item, and the LLVM type that is stored there: none for what lies in place."""
        if isinstance(node, ast.Attribute):
            owner = self.value(node.value)
            start, kind, inline = language.fields(owner.kind)[node.attr]
            offset, stored = str(start), "" if inline else _llvm_type(kind)
        elif isinstance(node, ast.Subscript):
            owner = self.value(node.value)
            assert issubclass(owner.kind, Array)
            offset = self.emit(f"mul i64 {self.value(node.slice).text}, {language.stride(owner.kind)}").text
            kind, stored = owner.kind.item, owner.kind.scalar[0]
        else:
            raise self.refuse(node)
        base = self.emit(f"inttoptr i64 {owner.text} to ptr")
        return self.emit(f"getelementptr i8, ptr {base.text}, i64 {offset}", kind), stored

    def constant(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name) and node.id not in self.locals:
            return (language.FUNCTIONS | {"float": float} | self.function.__globals__).get(node.id)
        if isinstance(node, ast.Attribute) and (owner := self.constant(node.value)) is not None:
            return getattr(owner, node.attr)
        return None

    def value(self, node: ast.expr) -> _Value:
        known = self.constant(node)
        if isinstance(known, int):
            return _Value(str((int(known) + 2**63) % 2**64 - 2**63), int)
        if isinstance(known, float):
            return _Value("0x" + struct.pack(">d", known).hex(), float)
        match node:
            case ast.Name(id=name) if name in self.locals:
                return self.emit(f"load {_llvm_type(self.locals[name])}, ptr %{name}.cell", self.locals[name])
            case ast.Attribute(attr="address"):
                return _Value(self.value(node.value).text, int)
            case ast.Attribute() | ast.Subscript():
                at, stored = self.place(node)
                if not stored:
                    return self.emit(f"ptrtoint ptr {at.text} to i64", at.kind)
                loaded = self.emit(f"load {stored}, ptr {at.text}", at.kind)
                return loaded if stored in ("i64", "double") else self.emit(f"zext {stored} {loaded.text} to i64")
            case ast.BinOp():
                a, b = self.value(node.left), self.value(node.right)
                op = ("f" if a.kind is float else "") + _ARITHMETIC[type(node.op)]
                return self.emit(f"{op} {_llvm_type(a.kind)} {a.text}, {b.text}", a.kind)
            case ast.UnaryOp(op=ast.Not()):
                return self.value(ast.IfExp(node.operand, ast.Constant(0), ast.Constant(1)))
            case ast.UnaryOp(op=ast.Invert()):
                return self.emit(f"xor i64 {self.value(node.operand).text}, -1")
            case ast.UnaryOp(op=ast.USub()):
                a = self.value(node.operand)
                return self.emit(f"fneg double {a.text}" if a.kind is float else f"sub i64 0, {a.text}", a.kind)
            case ast.BoolOp():
                return self.value(ast.IfExp(node, ast.Constant(1), ast.Constant(0)))
            case ast.Compare(ops=[comparison], comparators=[right]):
                a, b = self.value(node.left), self.value(right)
                signed, ordered = _COMPARISONS[type(comparison)]
                test = f"fcmp {ordered} double" if a.kind is float else f"icmp {signed} i64"
                return self.emit(f"zext i1 {self.emit(f'{test} {a.text}, {b.text}').text} to i64")
            case ast.IfExp():
                chosen = ast.Name(f"_choice{self.name()}")
                sides: list[list[ast.stmt]] = [[ast.Assign([chosen], side)] for side in (node.body, node.orelse)]
                self.statement(ast.If(node.test, *sides))
                return self.value(chosen)
            case ast.Call(func=ast.Name(id="min" | "max" as which), args=[left, right]):
                a, b = self.value(left), self.value(right)
                kind, order = _llvm_type(a.kind), "lt" if which == "min" else "gt"
                first = self.emit(f"{'fcmp o' if a.kind is float else 'icmp s'}{order} {kind} {a.text}, {b.text}")
                return self.emit(f"select i1 {first.text}, {kind} {a.text}, {kind} {b.text}", a.kind)
            case ast.Call():
                return self.call(self.constant(node.func), [self.value(each) for each in node.args])
        raise self.refuse(node)

    def call(self, callee: Any, arguments: list[_Value]) -> _Value:
        if callee is float:
            return self.emit(f"sitofp i64 {arguments[0].text} to double", float)
        if isinstance(callee, type) and issubclass(callee, Pointer):
            return _Value(arguments[0].text, callee)
        result = get_type_hints(callee)["return"]
        listed = ", ".join(f"{_llvm_type(each.kind)} {each.text}" for each in arguments)
        instruction = f"call {_llvm_type(result)} @{PREFIX}{callee.__name__}({listed})"
        if result is type(None):
            self.lines.append(instruction)
            return _Value("", result)
        return self.emit(instruction, result)
