"""The stand-in runtime against the real one.

Each `recorded/NAME.out` is what `nvcc -arch=sm_90 NAME.cu` printed on a Hopper card with CUDA 13.0.
The programs in `tutorials` check their own results.
"""

import re
from pathlib import Path

import pytest

from cudadbg import UsageError
from cudadbg._build.toolkit import find_toolkit
from cudadbg._cpu import runtime
from cudadbg._cpu.cards import MODELS, named_card
from cudadbg._cpu.codes import Code
from cudadbg._cpu.runtime.api import CALLS
from cudadbg._cpu.runtime.attributes import attribute_rows
from cudadbg._target.worker import Ending

HERE = Path(__file__).parent


def programs(folder):
    return sorted(f"{folder}/{path.name}" for path in (HERE / folder).glob("*.cu"))


@pytest.mark.parametrize("name", programs("recorded"))
def test_prints_what_a_gpu_printed(start, name):
    if find_toolkit().version[0] != 13:
        pytest.skip("other releases have other signatures and codes")
    run = start(name)
    ending = run.finish()
    assert (ending.exit_code, bool(ending.fault)) == (0, "fault" in name)
    assert run.output["stdout"].splitlines() == (HERE / name).with_suffix(".out").read_text().splitlines()


@pytest.mark.parametrize("name", programs("tutorials"))
def test_tutorials_get_their_results(start, name):
    run = start(name)
    assert run.finish() == Ending(0), run.output
    assert run.output["stdout"].endswith("PASSED\n")
    assert run.worker.notes() == []


def test_a_named_card_decides_queries_occupancy_and_launches(start):
    run = start("describe_card.cu", device="t4")
    assert run.finish() == Ending(0)
    assert run.output["stdout"] == "Tesla T4 7.5, 40 SMs, 65536 bytes\n4 blocks an SM\n160: 0\n161: 720\n"


def test_each_thread_can_have_its_own_default_stream(start):
    run = start("per_thread_streams.cu", compiler_args=("--default-stream", "per-thread"))
    assert run.finish() == Ending(0)
    assert run.output["stdout"] == "released\n"


@pytest.mark.parametrize("name", ["T4", "tesla t4", "Turing", "sm_75"])
def test_cards_have_several_names(name):
    assert named_card(name) == MODELS["T4"].card


def test_an_unknown_card_lists_the_known_ones():
    assert named_card(None).arch == "sm_90"
    with pytest.raises(UsageError, match=r"'K80'.*T4, A100"):
        named_card("K80")


def test_numbers_agree_with_the_toolkit():
    header = next(path for folder in find_toolkit().include_dirs if (path := folder / "driver_types.h").exists())
    numbers = {name: int(value) for name, value in re.findall(r"^\s+(cuda\w+)\s*=\s*(\d+)\b", header.read_text(), re.M)}
    ours = {f"cudaError{code.name}": code.value for code in Code}
    ours |= {f"cudaDevAttr{name}": number for number, name, _ in attribute_rows(named_card())}
    assert ours == {name: numbers[name] for name in ours}


def test_every_implemented_call_is_exported_and_no_other():
    exported = set(re.findall(r"^CALL\((\w+)\)", Path(runtime.__file__).with_name("calls.h").read_text(), re.M))
    about_errors = {"cudaGetLastError", "cudaPeekAtLastError", "cudaGetErrorName", "cudaGetErrorString"}
    assert exported == set(CALLS) - {"cudaGetDeviceProperties"} | about_errors
