"""Small concurrent programs, and their CUDA source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

VALUES = 4  # a word or a register holds 0 to 3
WORDS = 4
ME = 2  # the register that holds the thread's number; 0 and 1 are free

Op = Literal["load", "store", "exch", "cas", "add", "xor", "inc", "local"]
Placement = Literal["blocks", "warps", "lanes"]
Storage = Literal["array", "pointers", "shared"]  # with "pointers", two arguments point to the one array


class Register(NamedTuple):
    """Stands for `((register ^ flip) + plus) % VALUES`."""

    number: int
    flip: int = 0
    plus: int = 0


Operand = int | Register


class Step(NamedTuple):
    """One indivisible step, and one line of source. Its result is the word's old value, or for "local" `value`."""

    op: Op
    word: Operand = 0
    value: Operand = 0
    expected: Operand = 0  # by "cas"
    into: int | None = None  # the register that keeps the result
    test: Literal["==", "!=", "always"] | None = None  # of the result, against `against`; if it holds, go to `target`
    against: Operand = 0
    target: int = 0  # the code's length stands for its end


Code = tuple[Step, ...]


@dataclass(frozen=True)
class Program:
    threads: tuple[Code, ...]
    memory: tuple[int, ...] = (0,) * WORDS
    placement: Placement = "blocks"
    storage: Storage = "array"

    @property
    def shape(self) -> tuple[int, int]:
        """The grid and the block."""
        block, thread = self.place(len(self.threads) - 1)
        return block + 1, thread + 1

    def place(self, thread: int) -> tuple[int, int]:
        """Its blockIdx and threadIdx."""
        return {"blocks": (thread, 0), "warps": (0, 32 * thread), "lanes": (0, thread)}[self.placement]

    @cached_property
    def adds(self) -> bool:
        """Sums grow without bound, so such a program reads only the low bits of a word."""
        return any(step.op == "add" for code in self.threads for step in code)


def successors(code: Code, at: int) -> list[int]:
    step = code[at]
    return [*([at + 1] if step.test != "always" else []), *([step.target] if step.test else [])]


def onward(code: Code, start: int, through: Op | None = None) -> set[int]:
    """The steps that can follow this one, directly or not."""
    found, work = set(), [start]
    while work:
        for at in successors(code, work.pop()):
            if at < len(code) and at not in found and through in (None, code[at].op):
                found.add(at)
                work.append(at)
    return found


def source(program: Program, name: str) -> str:
    return "".join(f"{text}\n" for text, _ in lines(program, name))


def lines(program: Program, name: str) -> Iterator[tuple[str, dict[int, int]]]:
    """Each line, with the step that it is for each thread that has it."""
    parameters = {"array": "int *m", "pointers": "int *m, int *alias", "shared": "const int *initial"}
    me = {"blocks": "blockIdx.x", "warps": "threadIdx.x / 32", "lanes": "threadIdx.x"}[program.placement]
    grid, block = program.shape
    yield f"// <<<{grid}, {block}>>>, and every argument points to one array of {list(program.memory)}", {}
    yield f'extern "C" __global__ void {name}({parameters[program.storage]}) {{', {}
    if program.storage == "shared":
        yield f"    __shared__ int m[{WORDS}];", {}
        yield f"    if (threadIdx.x == 0) for (int i = 0; i < {WORDS}; i++) m[i] = initial[i];", {}
        yield "    __syncthreads();", {}
    if program.placement == "warps":
        yield "    if (threadIdx.x % 32) return;", {}
    yield f"    int r0 = 0, r1 = 0, me = {me};", {}
    for code in dict.fromkeys(program.threads):
        owners = [thread for thread, own in enumerate(program.threads) if own == code]
        label, targets = "abcd"[owners[0]], {step.target for step in code if step.test}
        guard = " || ".join(f"me == {thread}" for thread in owners)
        yield "    {" if len(owners) == len(program.threads) else f"    if ({guard}) {{", {}
        array = "alias" if program.storage == "pointers" and owners[0] % 2 else "m"
        for at, step in enumerate(code):
            jump = "return;" if step.target == len(code) else f"goto {label}{step.target};"
            start = f"{label}{at}:" if at in targets else ""
            yield f"    {start:4}{_statement(step, array, jump, program.adds)}", dict.fromkeys(owners, at)
        yield "    }", {}
    yield "}", {}


def _statement(step: Step, array: str, jump: str, masked: bool) -> str:
    word, value = f"{array}[{_operand(step.word)}]", _operand(step.value)
    text = {
        "load": f"((volatile int *){array})[{_operand(step.word)}]",
        "store": f"((volatile int *){array})[{_operand(step.word)}] = {value}",
        "exch": f"atomicExch(&{word}, {value})",
        "cas": f"atomicCAS(&{word}, {_operand(step.expected)}, {value})",
        "add": f"atomicAdd(&{word}, {-1 if step.value == VALUES - 1 else value})",
        "xor": f"atomicXor(&{word}, {value})",
        "inc": f"(int)atomicInc((unsigned *)&{word}, {value})",
        "local": value,
    }[step.op]
    is_tested = step.test in ("==", "!=")
    if masked and step.op != "local" and (is_tested or step.into is not None):
        text = f"({text} & {VALUES - 1})"
    if is_tested:
        kept = text if step.into is None else f"(r{step.into} = {text})"
        return f"if ({kept} {step.test} {_operand(step.against)}) {jump}"
    if step.into is not None:
        text = f"r{step.into} = {text}"
    elif step.op in ("load", "local"):
        text = f"{{ int unused = {text}; }}"
    return f"{text}; {jump}" if step.test else f"{text};"


def _operand(operand: Operand) -> str:
    if isinstance(operand, int):
        return str(operand)
    text = "me" if operand.number == ME else f"r{operand.number}"
    text = f"({text} ^ {operand.flip})" if operand.flip else text
    return f"(({text} + {operand.plus}) & {VALUES - 1})" if operand.plus else text
