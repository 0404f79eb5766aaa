"""Reads a C expression, with gdb's `@`, and gives it as an operand. Nothing in one can change the program."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Protocol

from cudadbg._errors import UsageError
from cudadbg._symbols import builtins, operands
from cudadbg._symbols.operands import CHAR, DOUBLE, FLOAT, INT, LONG, UNSIGNED, UNSIGNED_LONG, Operand
from cudadbg._symbols.terms import Term, constant, signed
from cudadbg._symbols.types import Array, Pointer, Type

_LONGEST = 1000
_DEEPEST = 40
_MOST_TOKENS = 200
_TOKEN = re.compile(
    r"""\s*(\.?\d(?:[eE][-+]\d|[\w.])* | '(?:[^'\\]|\\.[0-9a-fA-F]*)' | (?:::)?[A-Za-z_$][\w$]*(?:::[A-Za-z_]\w*)*
           | -> | \+\+ | -- | <<=? | >>=? | [-+*/%&|^<>=!]= | && | \|\| | \S)""",
    re.X,
)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9][0-9]*)([uUlL]{0,3})")
_FLOAT = re.compile(r"((?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?)([fF]?)")
_CHARACTER = re.compile(r"'(?:([ -~])|\\([0-7]{1,3})|\\x([0-9a-fA-F]{1,2})|\\([ntr'\"\\]))'")
_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "@", "+ -", "* / %")
_BINDING = {symbol: level for level, symbols in enumerate(_LOOSEST_FIRST) for symbol in symbols.split()}
_CHANGES = re.compile(r"\+\+|--|(?:[-+*/%&|^]|<<|>>)?=")
_QUALIFIERS = ("const", "volatile", "struct", "class", "union", "enum", "__restrict__")
_ADDRESS_SPACES = ("global", "shared", "local", "constant", "parameter", "generic")
_CASTS = ("static_cast", "reinterpret_cast", "const_cast")


class NoSymbol(UsageError):
    pass


class Names(Protocol):
    """What is in scope at one place."""

    def value_named(self, name: str) -> Operand | None: ...

    def type_named(self, name: str) -> Type | None: ...


def parse(text: str, names: Names, evaluate: Callable[[Term], int]) -> Operand:
    """`evaluate` is for the count after `@`."""
    return _Parser(text, names, evaluate).whole()


def lookup(name: str, names: Names) -> Operand | None:
    if found := names.value_named(name) or builtins.builtin_value(name):
        return found
    this = names.value_named("this")
    return this and operands.member(this, name)


class _Parser:
    def __init__(self, text: str, names: Names, evaluate: Callable[[Term], int]) -> None:
        self._tokens: list[str] = _TOKEN.findall(text[:_LONGEST])
        if len(text) > _LONGEST or len(self._tokens) > _MOST_TOKENS:
            raise UsageError(f"An expression may have {_LONGEST:,} characters and {_MOST_TOKENS} tokens at most.")
        self._names, self._evaluate = names, evaluate
        self._at = self._depth = 0

    def whole(self) -> Operand:
        found = self._conditional()
        if self._peek():
            raise self._confusion()
        return found

    def _peek(self, ahead: int = 0) -> str:
        return "".join(self._tokens[self._at + ahead :][:1])

    def _accept(self, *symbols: str) -> str:
        token = self._peek() if self._peek() in symbols else ""
        self._at += bool(token)
        return token

    def _expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            raise self._confusion()

    def _confusion(self) -> UsageError:
        if _CHANGES.fullmatch(self._peek()):
            return UsageError(f"An expression cannot change the program, as `{self._peek()}` would.")
        rest = " ".join(self._tokens[self._at :])[:40]
        return UsageError(f"A syntax error in expression, near `{rest.encode('unicode_escape').decode()}'.")

    def _conditional(self) -> Operand:
        test = self._binary(0)
        if not self._accept("?"):
            return test
        yes = self._conditional()
        self._expect(":")
        return operands.choose(test, yes, self._conditional())

    def _binary(self, loosest: int) -> Operand:
        left = self._unary()
        while _BINDING.get(symbol := self._peek(), -1) >= loosest:
            self._at += 1
            right = self._binary(_BINDING[symbol] + 1)
            left = self._repeated(left, right) if symbol == "@" else operands.binary(symbol, left, right)
        return left

    def _repeated(self, first: Operand, times: Operand) -> Operand:
        if not first.address:
            raise UsageError("Only values in memory can be extended with '@'.")
        count = signed(self._evaluate(operands.number_of(operands.cast(times, LONG))))
        if count <= 0:
            raise UsageError(f"The count after '@' must be positive, not {count}.")
        return Operand(Array(first.type, count), first.address)

    def _unary(self) -> Operand:
        if self._depth >= _DEEPEST:
            raise UsageError(f"An expression may be nested {_DEEPEST} deep at most.")
        self._depth += 1
        if symbol := self._accept("-", "+", "!", "~", "*", "&"):
            found = operands.unary(symbol, self._unary())
        elif self._accept("sizeof"):
            type_ = self._type_in("(", ")") or self._unary().type
            if type_.size is None:
                raise UsageError(f"The size of {type_} is not known.")
            found = Operand(UNSIGNED_LONG, number=constant(type_.size))
        elif to := self._type_in("(", ")"):
            found = operands.cast(self._unary(), to)
        else:
            found = self._postfix(self._primary())
        self._depth -= 1
        return found

    def _postfix(self, found: Operand) -> Operand:
        while symbol := self._accept("[", ".", "->"):
            if symbol == "[":
                found = operands.element(found, self._conditional())
                self._expect("]")
                continue
            if not (name := self._peek()).isidentifier():
                raise self._confusion()
            self._at += 1
            if not (inner := operands.member(found, name)):
                raise UsageError(f"There is no member named {name}.")
            found = inner
        return found

    def _primary(self) -> Operand:
        token = self._peek()
        if self._accept("("):
            found = self._conditional()
            self._expect(")")
            return found
        if self._accept(*_CASTS):
            if not (to := self._type_in("<", ">")):
                raise self._confusion()
            return operands.cast(self._primary(), to)
        if not re.match(r"[\w$']|\.\d|::", token):
            raise self._confusion()
        self._at += 1
        if token[0] in "0123456789.'":
            return _literal(token)
        if self._peek() == "(":
            raise UsageError(f"An expression cannot call a function, such as {token}.")
        if not (named := lookup(token, self._names)):
            raise NoSymbol(f'No symbol "{token}" in current context.')
        return named

    def _type_in(self, opening: str, closing: str) -> Type | None:
        start = self._at
        if self._accept(opening) and (found := self._type()):
            self._expect(closing)
            return found
        self._at = start
        return None

    def _type(self) -> Type | None:
        words = []
        self._skip_qualifiers()
        while word := self._accept(*builtins.TYPE_WORDS):
            words.append(word)
            self._skip_qualifiers()
        name = self._peek()
        if words:
            found = builtins.spelled_type(words)
        elif self._names.value_named(name) or not (
            named := self._names.type_named(name) or builtins.builtin_type(name)
        ):
            return None
        else:
            found, self._at = named, self._at + 1
        self._skip_qualifiers()
        while self._accept("*"):
            found = Pointer(found)
            self._skip_qualifiers()
        if [self._peek(ahead) for ahead in range(4)] == ["(", "*", ")", "["] and self._peek(4).isdecimal():
            found, self._at = Pointer(Array(found, int(self._peek(4)))), self._at + 5
            self._expect("]")
        return found

    def _skip_qualifiers(self) -> None:
        """cuda-gdb's `@shared` and its kin too: every address here is generic."""
        while self._peek() in _QUALIFIERS or (self._peek() == "@" and self._peek(1) in _ADDRESS_SPACES):
            self._at += 1 + (self._peek() == "@")


def _literal(token: str) -> Operand:
    if found := _INTEGER.fullmatch(token):
        digits, suffix = found[1], found[2].lower()
        number = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        fitting = [INT, *([UNSIGNED] if "u" in suffix or digits[0] == "0" else []), LONG, UNSIGNED_LONG]
        for type_ in fitting:
            is_allowed = ("u" not in suffix or type_.encoding == "uint") and ("l" not in suffix or type_.size == 8)
            if is_allowed and number < 1 << 8 * type_.size - (type_.encoding == "int"):
                return Operand(type_, number=constant(number))
        raise UsageError("Numeric constant too large.")
    if found := _FLOAT.fullmatch(token):
        return operands.cast(Operand(DOUBLE, number=constant(float(found[1]))), FLOAT if found[2] else DOUBLE)
    if found := _CHARACTER.fullmatch(token):
        plain = found[1] or {"n": "\n", "t": "\t", "r": "\r"}.get(found[4], found[4])
        code = ord(plain) if plain else int(found[2] or found[3], 8 if found[2] else 16)
        return Operand(CHAR, number=constant(signed(code, 8)))
    raise UsageError(f'Invalid number "{token.encode("unicode_escape").decode()}".')
