"""The progress table on cards with more multiprocessors than an H100."""

import dataclasses

import pytest

from cudadbg._artifacts import SourceFile
from cudadbg._build.program import build_program
from cudadbg._cpu.cards import named_card
from cudadbg._cpu.worker import start_program
from cudadbg._options import Options
from cudadbg._probe import table
from cudadbg._session.run import watch

# The CPU back end puts block n on SM n. Only the last block could end the wait.
SOURCE = """
__global__ void wait_for_last(volatile int *flag) {
    if (blockIdx.x == gridDim.x - 1) for (long long start = clock64(); clock64() - start < DELAY;) {}
    if (blockIdx.x == gridDim.x - 1 && DELAY) *flag = 1;
    while (!*flag) {}
}
int main() {
    int *flag;
    cudaMalloc(&flag, 4);
    cudaMemset(flag, 0, 4);
    wait_for_last<<<200, 1>>>(flag);
    return cudaDeviceSynchronize();
}
"""


def run(delay, *, sms_told):
    """On a card whose SM ids go up to 200."""
    options, card = Options(backend="cpu"), dataclasses.replace(named_card("H100"), sms=200)
    told = dataclasses.replace(card, sms=sms_told)
    program = build_program([SourceFile("cell.cu", SOURCE.replace("DELAY", delay))], options, told)
    worker = start_program(program, options, card, lambda *_: None)
    worker.card = told
    return watch(worker, timeout=None, schedule="independent")


def test_every_warp_of_a_large_card_is_seen():
    record = run("0", sms_told=200)
    assert (record.verdict, [(each.state, each.count) for each in record.threads]) == ("hung", [("spinning", 200)])


def test_a_warp_without_a_slot_is_not_taken_for_gone():
    record = run("1000000000", sms_told=132)
    assert (record.verdict, record.exit_code) == ("finished", 0)
    assert "past the end of the progress table" in record.notes[0]


@pytest.mark.parametrize(("sms", "ids"), [(14, 144), (114, 144), (132, 144), (148, 160), (152, 160), (170, 192)])
def test_there_is_room_for_all_the_sms_of_the_chip(sms, ids):
    assert table.slots_on(dataclasses.replace(named_card("H100"), sms=sms)) > 64 * ids
