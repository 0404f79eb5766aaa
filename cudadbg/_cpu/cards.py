"""The cards that the CPU device can model."""

from __future__ import annotations

from dataclasses import dataclass

from cudadbg._card import Card
from cudadbg._errors import UsageError

DEFAULT = "H100"
_KIB, _MIB, _GIB = 1 << 10, 1 << 20, 1 << 30


@dataclass(frozen=True)
class Model:
    """A card, with the figures that only a program's own queries need."""

    card: Card
    memory: int
    l2_cache: int
    memory_clock_khz: int
    memory_bus_bits: int
    single_to_double_ratio: int


def _card(name: str, arch: int, sms: int, threads: int, blocks: int, shared_kib: int) -> Card:
    reserved = _KIB if arch >= 80 else 0
    return Card(name, "cpu", f"sm_{arch}", sms, threads, blocks, 65536, shared_kib * _KIB, reserved)


MODELS = {
    "T4": Model(_card("Tesla T4", 75, 40, 1024, 16, 64), 15 * _GIB, 4 * _MIB, 5_001_000, 256, 32),
    "A100": Model(_card("NVIDIA A100", 80, 108, 2048, 32, 164), 40 * _GIB, 40 * _MIB, 1_215_000, 5120, 2),
    "A10": Model(_card("NVIDIA A10", 86, 72, 1536, 16, 100), 22 * _GIB, 6 * _MIB, 6_251_000, 384, 64),
    "L4": Model(_card("NVIDIA L4", 89, 58, 1536, 24, 100), 22 * _GIB, 48 * _MIB, 6_251_000, 192, 64),
    "RTX4090": Model(
        _card("NVIDIA GeForce RTX 4090", 89, 128, 1536, 24, 100), 24 * _GIB, 72 * _MIB, 10_501_000, 384, 64
    ),
    "H100": Model(_card("NVIDIA H100", 90, 132, 2048, 32, 228), 80 * _GIB, 50 * _MIB, 2_619_000, 5120, 2),
    "H200": Model(_card("NVIDIA H200", 90, 132, 2048, 32, 228), 140 * _GIB, 60 * _MIB, 3_201_000, 6016, 2),
    "B200": Model(_card("NVIDIA B200", 100, 148, 2048, 32, 228), 178 * _GIB, 126 * _MIB, 3_996_000, 7680, 2),
}
_FAMILIES = {"turing": "T4", "ampere": "A100", "ada": "L4", "hopper": "H100", "blackwell": "B200"}


def named_card(name: str | None = None) -> Card:
    """Takes "T4", "Tesla T4", "turing" or "sm_75", in any case."""
    wanted = _letters(DEFAULT if name is None else name)
    wanted = _letters(_FAMILIES.get(wanted, wanted))
    for key, model in MODELS.items():
        if wanted in (_letters(key), _letters(model.card.name), _letters(model.card.arch)):
            return model.card
    raise UsageError(f"The CPU back end has no card named {name!r}. Choose from {', '.join(MODELS)}.")


def model_of(card: Card) -> Model:
    return next(model for model in MODELS.values() if model.card.name == card.name)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()
