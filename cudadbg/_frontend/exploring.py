"""Searches the schedules of a program for one that fails."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable

from cudadbg._artifacts import Program
from cudadbg._card import Card
from cudadbg._cpu.messages import Patience, Trial
from cudadbg._cpu.schedules import try_seeds
from cudadbg._options import Options
from cudadbg._process.child import OnOutput, Stream
from cudadbg._report.model import Record

Run = Callable[[Options, OnOutput], Record]

_SLOWDOWN = 10  # that a schedule may bring before it is looked at properly
_LEAST_DEVICE_S = 0.05
_LEAST_REAL_S = 2.0
_LEAST_CONFIRMING_S = 4.0


def explore(program: Program, options: Options, card: Card, run: Run, echo: OnOutput) -> Record:
    """The first run that hangs or faults, or else the default schedule's. Only that one's output is passed on."""
    began = time.monotonic()
    record, output = _quietly(run, options)
    seconds, tried, outcomes = time.monotonic() - began, 0, dict[object, int]()
    patience = Patience(_LEAST_DEVICE_S, _LEAST_REAL_S + _SLOWDOWN * seconds)
    seeds = range(1, 1 + (options.explore or 0) * (record.verdict == "finished"))
    limit = options.time_limit or (None if options.timeout else _LEAST_CONFIRMING_S + _SLOWDOWN * seconds)
    while tried < len(seeds):
        with contextlib.closing(try_seeds(program, options, card, seeds[tried:], patience)) as trials:
            for trial in trials:
                tried += 1
                if trial.status is None:
                    break
                outcomes.setdefault((trial.status, trial.output), trial.seed)
        if trial.status is not None:
            break
        other, other_output = _quietly(
            run, dataclasses.replace(options, explore=None, seed=trial.seed, time_limit=limit)
        )
        if other.verdict != "finished" and (other.cause or other.interrupted or limit == options.time_limit):
            other.seed, record, output = trial.seed, other, other_output
            break
        patience = Patience(_SLOWDOWN * patience.device, patience.real)
    for stream, text in output:
        echo(stream, text)
    if record.seed:
        record.notes.insert(
            0, f"The default schedule finishes. This is schedule {record.seed}: --seed {record.seed} repeats it."
        )
    elif seeds:
        record.notes.insert(0, f"{tried:,} schedules were tried, and none hung or faulted. Others still may.")
        record.notes[1:1] = _differences(
            list(outcomes.values()), lambda again: list(try_seeds(program, options, card, again, patience))
        )
    return record


def _quietly(run: Run, options: Options) -> tuple[Record, list[tuple[Stream, str]]]:
    output: list[tuple[Stream, str]] = []
    return run(options, lambda stream, text: output.append((stream, text))), output


def _differences(seeds: list[int], again: Callable[[list[int]], list[Trial]]) -> list[str]:
    """`seeds` has one for each outcome."""
    if len(seeds) < 2:
        return []
    if len(set(again(seeds[:1] * 2))) > 1:
        return ["The output varies even under one schedule, so the schedules' outputs were not compared."]
    return [
        f"The output or the exit status differs between schedules: compare --seed {seeds[0]} with --seed {seeds[1]}."
    ]
