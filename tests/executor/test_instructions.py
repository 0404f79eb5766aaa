"""Every instruction family against what an H100 gave for the same PTX."""

import numpy as np
import pytest
from differential.case import DATA_BYTES, HEADER, recording
from differential.families import FAMILIES, LANEWISE
from executor_support import Device

from cudadbg._cpu.executor import Texture


def run(device, case, one_thread_blocks):
    kernel = device.executor.load(HEADER + case.kernel("case", one_thread_blocks=one_thread_blocks)).kernel("case")
    output = np.zeros((len(case.outputs.split()), case.rows), np.uint64)
    data = np.frombuffer(case.data.ljust(DATA_BYTES, b"\0"), np.uint8).copy()
    # Only a GPU needs to be told of layers. The executor goes by the instruction.
    texture = {name: value for name, value in (case.texture or {}).items() if name != "layered"}
    handle = device.executor.create_texture(Texture(device.address(data), **texture)) if texture else 0
    block = 1 if one_thread_blocks else case.block
    assert device.run(kernel, case.rows // block, block, case.columns, output, data, handle), device.executor.fault
    return output


def as_numbers(bits, kind):
    if kind == "bf16":
        return as_numbers(bits << 16, "f32")
    size = int(kind[1:]) // 8
    return bits.astype(f"u{size}").view(f"f{size}").astype(float)


@np.errstate(all="ignore")
def agree(case, kind, ours, theirs):
    same = ours == theirs
    if case.relative or case.absolute:
        ours, theirs = as_numbers(ours, kind), as_numbers(theirs, kind)
        return same | np.isclose(ours, theirs, case.relative, case.absolute, equal_nan=True)
    if kind == "f64":  # which operand's NaN comes out depends on the order that the assembler gave them
        return same | np.isnan(as_numbers(ours, kind)) & np.isnan(as_numbers(theirs, kind))
    return same


def differences(family, cases, one_thread_blocks=False):
    device, recorded = Device(), recording(family)
    for case in cases:
        ours = run(device, case, one_thread_blocks)
        theirs = np.frombuffer(recorded[case.name], np.uint64).reshape(ours.shape)
        same = [agree(case, *each) for each in zip(case.outputs.split(), ours, theirs, strict=True)]
        wrong = np.argwhere(~np.array(same))
        for output, row in wrong[:3]:
            inputs = " ".join(f"{each:x}" for each in case.columns[:, row])
            yield (
                f"{case.name} ({len(wrong)} wrong): thread {row} with {inputs} gave d{output} = "
                f"{ours[output, row]:x}, not {theirs[output, row]:x}"
            )


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_gives_what_the_gpu_gave(family):
    assert not "\n".join(differences(family, FAMILIES[family]()))


@pytest.mark.parametrize("family", LANEWISE)
def test_so_does_the_scalar_code_for_values_that_a_warp_shares(family):
    assert not "\n".join(differences(family.__name__, list(family())[::2], one_thread_blocks=True))
