"""Finds the GPU. The driver is asked in another process, so that this one never starts CUDA."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

from cudadbg._card import Card
from cudadbg._errors import SetupError
from cudadbg._process.python import hidden_from_debugpy

_QUERY = Path(__file__).with_name("scripts") / "query_card.py"
_PATIENCE_S = 60
_OLDEST_ARCH = 75
_SETTINGS = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "LD_LIBRARY_PATH")


def find_card() -> Card | None:
    """The first visible GPU; None if there is no driver or no card."""
    return _ask_driver(tuple(map(os.environ.get, _SETTINGS)))


@functools.cache
def _ask_driver(_settings: tuple[str | None, ...]) -> Card | None:
    command = [sys.executable, "-I", "-S", str(_QUERY)]
    try:
        with hidden_from_debugpy():
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_S)
    except subprocess.TimeoutExpired:
        raise SetupError(f"The NVIDIA driver did not answer in {_PATIENCE_S} s. Use --backend cpu.") from None
    if done.returncode:
        return None
    card = Card(backend="gpu", **json.loads(done.stdout))
    if card.capability < _OLDEST_ARCH:
        raise SetupError(f"The {card.name} ({card.arch}) is older than a T4 (sm_{_OLDEST_ARCH}). Use --backend cpu.")
    return card
