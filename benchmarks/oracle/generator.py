"""Seeded random programs: common ways to wait, mixed with arbitrary steps and then mutated."""

from __future__ import annotations

from random import Random
from typing import get_args

from checker import EXITED, Space, State, TooLarge, advance, first_state
from programs import ME, WORDS, Code, Op, Operand, Placement, Program, Register, Step, onward

# What a program does when its threads take turns. It "starves" if it repeats for ever, though it could still end.
AIMS = {"ends": 2, "stands": 5, "livelocks": 5, "starves": 8}
_MOST_STATES = 3000
_MOST_TURNS = 200


def generate(seed: int, index: int) -> Space:
    random = Random(f"{seed} {index}")
    (aim,) = random.choices(list(AIMS), list(AIMS.values()))
    # Chosen first, or the sizes that most easily meet the aim would crowd out the rest.
    count, whole_passes = random.choice([2, 2, 2, 3, 3, 4]), random.random() < 0.7
    while True:
        program = _Draft(random, count).program()
        if not _is_defined(program):
            continue
        state = _take_turns(program, whole_passes)
        if (state is None) != (aim == "ends"):
            continue
        try:
            space = Space(program, _MOST_STATES)
        except TooLarge:
            continue
        if state is None or _fate(space, space.numbers[state]) == aim:
            return space


def _fate(space: Space, number: int) -> str:
    return "starves" if number in space.can_end else "livelocks" if number in space.can_change_memory else "stands"


def _take_turns(program: Program, whole_passes: bool) -> State | None:
    """The state that repeats, or None if the program ends. A turn is one step, or lasts until a jump back."""
    state, seen = first_state(program), set()
    while state not in seen and len(seen) < _MOST_TURNS:
        seen.add(state)
        for me in range(len(program.threads)):
            while (before := state.threads[me]) != EXITED:
                state = advance(program, state, me)
                if not whole_passes or state.threads[me][0] <= before[0]:
                    break
    return None if set(state.threads) == {EXITED} else state


def _is_defined(program: Program) -> bool:
    """Whether CUDA and the checker give it the same meaning."""
    for code in program.threads:
        for at, step in enumerate(code):
            if step.op == "local" and at in onward(code, at, through="local"):
                return False  # the compiler may drop a loop that touches no memory
            if step.op == "store" and (step.into is not None or step.test in ("==", "!=")):
                return False
            if program.adds and step.op in ("cas", "inc"):
                return False  # these would see a sum's high bits
            if isinstance(step.against, Register) and step.against.number == step.into:
                return False  # unsequenced
    return True


class _Draft:
    def __init__(self, random: Random, count: int) -> None:
        self.random, self.count = random, count
        self.words = random.choice([1, 1, 2, 2, 3])

    def program(self) -> Program:
        random = self.random
        codes = [self.code() for _ in range(random.choice([1, 2, self.count, self.count]))]
        threads = [*codes, *random.choices(codes, k=self.count - len(codes))]
        random.shuffle(threads)
        placement = random.choice(get_args(Placement))
        storage = random.choice(["array", "array", "pointers", *["shared"] * 2 * (placement != "blocks")])
        memory = tuple(random.choice([0, 0, 0, 0, 1]) for _ in range(WORDS))
        return Program(tuple(threads), memory, placement, storage)

    def code(self) -> Code:
        random, steps = self.random, []
        for _ in range(random.choice([1, 1, 2, 2, 3] if self.count == 2 else [1, 1, 2])):
            steps += [step._replace(target=step.target + len(steps)) for step in self.idiom()]
        if random.random() < 0.15:
            steps.append(self.arbitrary(0))
        for _ in range(random.choice([0, 0, 1, 1, 2])):
            at = random.randrange(len(steps))
            field = random.choice(["op", "word", "value", "into", "test", "against", "target"])
            steps[at] = steps[at]._replace(**{field: getattr(self.arbitrary(len(steps)), field)})
        return tuple(steps)

    def idiom(self) -> list[Step]:
        """Its jumps count from its own first step."""
        random, a, b, v = self.random, self.word(), self.word(), self.value()
        r, bit = random.randrange(2), random.randrange(2)
        test = random.choice(["==", "!="])

        def poll(word: Operand, target: int = 0) -> Step:
            return Step("load", word, test=test, against=self.value(), target=target)

        def write(word: Operand, value: Operand) -> Step:
            return Step(random.choice(["store", "exch"]), word, value)

        take = Step(random.choice(["cas", "exch"]), a, 1, test="!=")
        again = Step("local", test="always")
        match random.randrange(17):
            case 0 | 1:
                return [poll(a)]
            case 2:
                return [write(a, v)]
            case 3:  # a lock, perhaps never released
                return [take, write(b, v), write(a, 0)][: random.randint(1, 3)]
            case 4:  # two locks, with back-off
                return [take, take._replace(word=b, test="==", target=3), write(a, 0)._replace(test="always")]
            case 5:  # a flag that is raised and lowered
                return [write(a, 1 - bit), write(a, bit), poll(b)]
            case 6:  # an offer that is taken back
                return [
                    Step("exch", a, 1 - bit, test="!=", against=bit, target=2),
                    Step("exch", a, bit, test="!=", against=bit),
                ]
            case 7:  # a toggle
                return [Step(random.choice(["xor", "inc"]), a, random.choice([1, 1, 2])), poll(b)]
            case 8:  # a semaphore
                return [Step("add", a, 1, test="==", target=2), Step("add", a, 3, test="always")]
            case 9:  # a barrier
                return [Step("add", a, 1), Step("load", a, test="!=", against=random.randint(2, 3), target=1)]
            case 10:  # an update by compare-and-swap
                old = Register(r)
                return [Step("load", a, into=r), Step("cas", a, Register(r, plus=1), old, test=test, against=old)]
            case 11:  # a relay
                return [Step("load", a, into=r), write(b, Register(r, bit)), poll(self.word())]
            case 12:  # a write on some passes only
                count = Step("local", value=Register(r, plus=1), into=r, test="!=", target=2)
                return [count, write(a, v), poll(b)]
            case 13:  # a write that waits for a sign
                return [poll(a, 2), write(b, v), poll(self.word())]
            case 14:  # a poll with an abort flag
                return [poll(a, 3), poll(b, 3), again]
            case 15:  # a wait for two reads to differ, or to agree
                return [Step("load", a, into=r), Step("load", b, test=test, against=Register(r))]
            case _:
                length = random.randint(1, 3)
                return [self.arbitrary(length) for _ in range(length)]

    def arbitrary(self, length: int) -> Step:
        random = self.random
        (op,) = random.choices(get_args(Op), [4, 2, 5, 2, 1, 1, 1, 1])
        step = Step(op, self.word(), self.value(), self.value(), target=random.randint(0, length))
        if op == "store":
            return step
        test = random.choice(["==", "==", "==", "!=", "!=", "!=", "always", None, None])
        return step._replace(into=random.choice([None, None, 0, 1]), test=test, against=self.value())

    def word(self) -> Operand:
        return self.register() if self.random.random() < 0.08 else self.random.randrange(self.words)

    def value(self) -> Operand:
        return self.register() if self.random.random() < 0.12 else self.random.choice([0, 0, 0, 1, 1, 1, 2])

    def register(self) -> Register:
        return Register(self.random.choice([0, 1, ME, ME]), *self.random.choice([(0, 0), (0, 0), (1, 0), (0, 1)]))
