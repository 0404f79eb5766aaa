"""Turns what the user typed, on a command line, a magic's line or in a call, into checked Options."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import math
import numbers
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, get_args

from cudadbg._build.pasted import complaint, odd_characters
from cudadbg._errors import UsageError
from cudadbg._options import Backend, Options, Schedule

PROFILERS = {"ncu": "Nsight Compute", "nsys": "Nsight Systems"}
# Their values often start with a dash, which argparse would take for another option.
_TAKE_ANY_VALUE = {
    "-c": "--compiler-args",
    "-a": "--profiler-args",
    **{name: name for name in ("--compiler-args", "--profiler-args", "--args", "--stdin")},
}
_FOLDERS = re.compile(r"(^|^-[A-Za-z]+|[=,:\"' ])~?/(?:home/[^/,: ]*/?|(?=\S))(?:[^/,:]*/)*")
_DEFINITION = re.compile(r"[^=]*=")
_OPTION_WITH_DEFINITION = re.compile(r"(?:.*?[=,\s])??(?:-D=?|--define-macro[= ])[^=]+=", re.S)
_NUMBERS = re.compile(r"(?:[-+*/<>(). ]|\d{1,10}(?!\d)[uUlLf]{0,3}|,\w+=)*")
_QUOTED_MACRO = re.compile(r"""(?<!\S)-D\w+=(?:'[^\s'"]+'|"[^\s'"\\]*")(?!\S)""")


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**{"allow_abbrev": False, **settings})

    def error(self, message: str) -> NoReturn:
        advice = [complaint(character, "what it looks like") for character in odd_characters(message)]
        help_ = f"{self.prog}?" if self.prog.startswith("%%") else f"{self.prog} --help"
        raise UsageError(" ".join([f"{message}.", *advice[:2], f"See `{help_}`."]))

    def read(self, words: Sequence[str], *, shortenable: Sequence[str] = ()) -> argparse.Namespace:
        """Parses the words; those after `--` become `program_args`."""
        ours: list[str] = []
        rest = iter(words)
        for word in rest:
            if word == "--":
                break
            name, equals, attached = word.partition("=")
            if len(name) > 2 and len(meant := [each for each in shortenable if each.startswith(name)]) == 1:
                word = meant[0] + equals + attached
            value = next(rest, None) if word in _TAKE_ANY_VALUE else None
            ours.append(word if value is None else f"{_TAKE_ANY_VALUE[word]}={value}")
        parsed = self.parse_args(ours)
        parsed.program_args = list(rest)
        return parsed


def add_run_options(parser: argparse.ArgumentParser, *, with_commands: bool = False) -> None:
    add = parser.add_argument
    if with_commands:
        add("-ex", "--ex", metavar='"COMMAND"', action="append", help="a command for the debugger; may be repeated")
    add("--backend", choices=get_args(Backend), help="auto (the default) uses a GPU if there is one")
    add("--schedule", choices=get_args(Schedule), help="how threads take turns; lockstep and serial imply the CPU")
    add("--timeout", type=float, metavar="SECONDS", help="limit for one launch; by default only a hung one is ended")
    add("--time-limit", type=float, metavar="SECONDS", help="limit for the whole program, once it is built")
    add("--device", metavar="NAME", help="the card that the CPU back end models; implies the CPU")
    add("--json", metavar="OUT", help="save the report as JSON")
    add("--html", metavar="OUT", help="save the inspector as one HTML file")
    add("--arch", metavar="SM", help="compile for this architecture, such as sm_90a; the card's own by default")
    add("-c", "--compiler-args", metavar='"ARGS"', action="append", help="more arguments for the compiler")
    add("--args", metavar='"ARGS"', help="the program's arguments, which may also follow --")
    add("--stdin", metavar='"TEXT"', help=r"the text that the program reads; \n starts a new line")
    add("--no-instrument", dest="instrument", action="store_false", default=None, help="run without probes")
    add(
        "--check",
        dest="sanitize",
        action="store_true",
        default=None,
        help="find races and unset memory; implies the CPU",
    )
    add("--no-check", dest="sanitize", action="store_false", help="do not check small launches on the CPU back end")
    add("--explore", type=int, metavar="N", help="try N schedules, and report the first that fails; implies the CPU")
    add("--seed", type=int, metavar="S", help="run the schedule that --explore gave this number; implies the CPU")
    add("--cores", type=int, metavar="N", help="the most processor cores that the CPU back end uses; all by default")
    add("--debug", action="store_true", default=None, help="keep the variables of a hang or a fault in the report")


def parsed_options(parsed: argparse.Namespace, **defaults: Any) -> Options:
    """What the line says, over the defaults."""
    given = {field.name: getattr(parsed, field.name) for field in dataclasses.fields(Options)}
    given["args"] = [*split_words(parsed.args or "", "--args"), *parsed.program_args]
    if parsed.compiler_args:
        given["compiler_args"] = " ".join(parsed.compiler_args)
    if parsed.stdin is not None:
        given["stdin"] = parsed.stdin.replace("\\n", "\n")
    # The line's choice of device replaces all of the default one, so that the two cannot conflict.
    if parsed.backend == "gpu":
        defaults |= {"schedule": "independent", "device": None}
    elif (
        parsed.device
        or parsed.schedule not in (None, "independent")
        or parsed.sanitize
        or parsed.explore
        or parsed.seed
    ):
        defaults |= {"backend": "auto"}
    return checked_options(**defaults | {name: value for name, value in given.items() if value is not None})


def checked_options(
    *, compiler_args: str | Sequence[str] = (), args: str | Sequence[object] = (), **rest: Any
) -> Options:
    if isinstance(compiler_args, str):  # the quotes of -DNAME="text" are the macro's own, as in nvcc4jupyter
        compiler_args = _QUOTED_MACRO.sub(lambda found: shlex.quote(found[0]), compiler_args)
    options = Options(compiler_args=split_words(compiler_args, "compiler_args"), args=split_words(args, "args"), **rest)
    for name, choices in (("backend", get_args(Backend)), ("schedule", get_args(Schedule))):
        if getattr(options, name) not in choices:
            raise UsageError(f"{name} must be one of {', '.join(choices)}, not {getattr(options, name)!r}.")
    for name in ("device", "arch", "stdin"):
        if not isinstance(getattr(options, name), str | None):
            raise UsageError(f"{name} must be text, not {type(getattr(options, name)).__name__}.")
    for name in ("explore", "seed", "cores"):
        value = getattr(options, name)
        if value is not None and (isinstance(value, bool) or not isinstance(value, int) or not 0 < value < 2**31):
            raise UsageError(f"{name} must be a whole number from 1 to {2**31 - 1:,}, not {value!r}.")
    if options.explore and options.seed:
        raise UsageError("--seed runs one schedule, so it cannot go with --explore.")
    if what := _needs_cpu(options):
        if options.backend == "gpu":
            raise UsageError(f"{what} needs the CPU back end, so it cannot go with --backend gpu.")
        options = dataclasses.replace(options, backend="cpu")
    return dataclasses.replace(
        options, timeout=checked_timeout(options.timeout), time_limit=checked_timeout(options.time_limit, "time_limit")
    )


def _needs_cpu(options: Options) -> str | None:
    given = {
        "--device": options.device is not None,
        f"--schedule {options.schedule}": options.schedule != "independent",
        "--check": options.sanitize,
        "--explore": options.explore,
        "--seed": options.seed,
    }
    return next((name for name, is_given in given.items() if is_given), None)


def checked_timeout(timeout: object, name: str = "timeout") -> float | None:
    if timeout is None:
        return None
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real) or not float(timeout) > 0:
        raise UsageError(f"{name} must be a positive number of seconds, not {timeout!r}.")
    return float(timeout) if math.isfinite(timeout) else 1e9


def split_words(words: str | Sequence[object], what: str) -> tuple[str, ...]:
    """Splits text at spaces outside quotes. Nothing is expanded, and no shell sees it."""
    try:
        result = tuple(shlex.split(words) if isinstance(words, str) else map(str, words))
    except (ValueError, TypeError) as error:
        raise UsageError(f"Cannot read {what}: {str(error).lower()}.") from None
    if any("\0" in word for word in result):
        raise UsageError(f"Cannot read {what}: it contains a NUL character.")
    return result


@functools.lru_cache(8)
def describe(options: Options) -> Mapping[str, str]:
    """The options that differ from their defaults, for a report, which is made to be shared.

    So it has nothing that was given to the program, no folder of this machine, and of a macro's value only a number.
    """
    described = {}
    for name, default in vars(Options()).items():
        value = getattr(options, name)
        if value == default or name in ("args", "stdin"):
            continue
        if isinstance(value, tuple):
            described[name] = shlex.join(_FOLDERS.sub(r"\1.../", word) for word in _without_macro_texts(value))
        else:
            described[name] = f"{value:g}" if isinstance(value, float) else str(value)
    return described


def _without_macro_texts(words: Sequence[str]) -> Iterator[str]:
    for before, word in zip(("", *words), words, strict=False):
        found = (_DEFINITION if before in ("-D", "--define-macro") else _OPTION_WITH_DEFINITION).match(word)
        yield f"{found[0]}..." if found and not _NUMBERS.fullmatch(word, found.end()) else word


def file_or_command(word: str) -> Path:
    """A Path drops "./", after which a file that is missing would be looked for on PATH."""
    is_missing = word.startswith("./") and not os.path.isfile(word)
    return Path(word).absolute() if is_missing and shutil.which(Path(word)) else Path(word)
