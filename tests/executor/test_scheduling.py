import numpy as np
import pytest
from executor_support import Device

from cudadbg._cpu.executor import CLOCK_KHZ

A_WHILE = 0.02


def words(count=1):
    return np.zeros(count, np.int32)


@pytest.fixture(params=["plain_ptx", "ptx"], ids=["plain", "probed"])
def load(request, module):
    """Probes must not change what any schedule does."""

    def load(name, schedule="independent"):
        device = Device(schedule)
        return device, device.executor.load(getattr(module, request.param)).kernel(name)

    return load


@pytest.mark.parametrize(
    ("name", "schedule", "finishes"),
    [
        ("lock_released_after_loop", "independent", True),
        ("lock_released_after_loop", "serial", True),
        ("lock_released_after_loop", "lockstep", False),
        ("lock_released_inside_loop", "lockstep", True),
    ],
)
def test_a_lock_that_lanes_of_one_warp_contend_for(load, name, schedule, finishes):
    (device, kernel), count = load(name, schedule), words()
    assert device.run(kernel, 3, 64, words(), count, seconds=A_WHILE) == finishes
    assert count[0] == (192 if finishes else 0)


def test_in_lockstep_the_winner_of_a_lock_is_parked(load):
    device, kernel = load("lock_released_after_loop", "lockstep")
    device.run(kernel, 1, 32, words(), words(), seconds=A_WHILE)
    assert list(np.flatnonzero(device.executor.runnable_lanes())) == list(range(1, 32))


@pytest.mark.parametrize(("schedule", "finishes"), [("independent", True), ("lockstep", False)])
def test_a_loop_that_does_not_look_like_a_poll_still_makes_way(load, schedule, finishes):
    device, kernel = load("wait_for_last_lane", schedule)
    assert device.run(kernel, 2, 64, words(64), seconds=A_WHILE) == finishes


@pytest.mark.parametrize(("schedule", "finishes"), [("independent", True), ("lockstep", True), ("serial", False)])
def test_a_warp_that_waits_for_a_later_one(load, schedule, finishes):
    device, kernel = load("wait_for_last_warp", schedule)
    assert device.run(kernel, 1, 96, words(), seconds=A_WHILE) == finishes


@pytest.mark.parametrize("schedule", ["independent", "lockstep", "serial"])
def test_lanes_rejoin_after_a_divergent_loop(load, schedule):
    (device, kernel), masks = load("rejoin", schedule), words(32)
    assert device.run(kernel, 1, 32, words(33), masks)
    assert set(masks) == {-1}


@pytest.mark.parametrize(
    ("threads", "options", "resident"),
    [(256, {}, 132 * 8), (32, {}, 132 * 32), (256, {"registers": 64}, 132 * 4), (64, {"shared_bytes": 100 << 10}, 264)],
)
def test_only_so_many_blocks_are_resident(load, threads, options, resident):
    (device, kernel), arrived = load("meet"), words()
    assert device.run(kernel, resident, threads, words(), **options)
    assert not device.run(kernel, resident + 1, threads, arrived, seconds=A_WHILE, **options)
    assert arrived[0] == resident


def test_memory_is_for_the_resident_blocks_and_not_the_grid(load):
    device, kernel = load("meet")
    small, large = (device.start(kernel, blocks, 256, words()) for blocks in (2000, 2**31 - 1))
    assert small.arena.size == large.arena.size < 100 << 20


def test_on_a_full_card_every_thread_moves_in_each_slice(load):
    (device, kernel), stop, passes = load("count_until"), words(), words(132 * 2048)
    device.start(kernel, 132 * 8, 256, stop, passes)
    for _ in range(3):
        before, began = passes.copy(), device.executor.now()
        device.executor.run(1e-6)
        assert (passes > before).all()
        assert device.executor.now() - began < 0.1
    stop[0] = 1
    assert device.finish()


@pytest.mark.parametrize(("waiting_blocks", "finishes"), [(263, True), (264, False)])
def test_launches_overlap_if_there_is_room(load, waiting_blocks, finishes):
    (device, kernel), flag = load("count_until"), words()
    device.start(kernel, waiting_blocks, 1024, flag, words(264 * 1024))
    assert device.run(kernel.module.kernel("raise_flag"), 1, 1, flag, seconds=0.2) == finishes


def test_a_device_with_every_thread_blocked_says_so(load):
    device, kernel = load("barrier_for_too_many")
    assert not device.run(kernel, 1, 64)
    assert device.executor.stalled
    assert not device.executor.runnable_lanes().any()


def test_a_race_comes_out_the_same_on_every_run(load):
    def race():
        (device, kernel), tickets = load("take_tickets"), words(50 * 20 * 96)
        assert device.run(kernel, 20, 96, words(), tickets)
        return tickets.tobytes(), device.executor.now()

    assert race() == race()


def test_sleep_passes_on_the_clock(load):
    (device, kernel), ticks = load("nap"), np.zeros(1, np.int64)
    assert device.run(kernel, 1, 1, ticks)
    assert ticks[0] / CLOCK_KHZ == pytest.approx(5, rel=0.01)
