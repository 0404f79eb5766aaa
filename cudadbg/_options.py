"""The settings of one run, shared by the command line, the magics and the Python API."""

from dataclasses import dataclass
from typing import Literal

Backend = Literal["auto", "gpu", "cpu"]
Schedule = Literal["independent", "lockstep", "serial"]


@dataclass(frozen=True)
class Options:
    backend: Backend = "auto"
    schedule: Schedule = "independent"
    device: str | None = None  # the card that the CPU back end models
    timeout: float | None = None  # seconds, for one launch
    time_limit: float | None = None  # seconds, for the whole program
    arch: str | None = None  # such as "sm_90a"; the card's own by default
    compiler_args: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    stdin: str | None = None  # the text that the program reads
    instrument: bool = True
    sanitize: bool | None = None  # whether to look for races; by default only where that costs little
    explore: int | None = None  # how many schedules to try
    seed: int | None = None  # of the one schedule to run
    debug: bool = False  # whether reports hold variables, for which the CPU back end runs a -G build
    cores: int | None = None  # the most that the CPU back end may use; all by default
