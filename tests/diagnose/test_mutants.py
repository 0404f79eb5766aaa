"""The mutation benchmark still fits its programs, and some of its study half is still explained."""

import importlib
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "mutation"


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK)
    return importlib.import_module


@pytest.mark.parametrize("half", ["study", "score"])
def test_the_manifest_fits_the_programs(half, benchmark_module):
    ids = (BENCHMARK / f"{half}.txt").read_text().split()
    assert ids
    assert [each.id for each in benchmark_module("manifest").read(half)] == ids


@pytest.mark.parametrize(
    "name",
    [
        "epoch_launches-28-constant",
        "list_lengths-20-constant",
        "managed_slots-39-constant",
        "row_locks_loop-32-constant",
        "warp_roles-16-constant",
    ],
)
def test_a_cause_cites_the_line_that_was_edited(name, benchmark_module):
    mutant = next(each for each in benchmark_module("manifest").read("study") if each.id.startswith(name))
    result = benchmark_module("scoring").Result(mutant, benchmark_module("running").run(mutant.source))
    assert (result.right, result.contradiction) == (True, None), result.report.cause
