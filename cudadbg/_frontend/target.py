"""Chooses the device that a run uses."""

from __future__ import annotations

from typing import NamedTuple

from cudadbg._build.toolkit import require_supported_system
from cudadbg._card import Card
from cudadbg._errors import SetupError
from cudadbg._options import Options
from cudadbg._report.model import NO_GPU_NOTE


class Target(NamedTuple):
    card: Card
    notes: list[str]


def choose_target(options: Options) -> Target:
    require_supported_system()
    if options.backend != "cpu":
        from cudadbg._gpu.card import find_card

        if card := find_card():
            return Target(card, [])
        if options.backend == "gpu":
            raise SetupError("No GPU was found. Use --backend cpu, or see `cudadbg doctor`.")
    from cudadbg._cpu.cards import named_card

    fell_back = options.backend == "auto"
    return Target(named_card(options.device), [NO_GPU_NOTE] if fell_back else [])
