"""The CPU device's Worker, as the watchdog sees it."""

import signal
import time

import psutil
import pytest

from cudadbg import UnsupportedError
from cudadbg._probe import table
from cudadbg._target.worker import Ending


@pytest.fixture
def scenario(start):
    return lambda *args, **options: start("scenarios.cu", *args, **options)


def started_kernels(worker):
    host = worker.host()
    return [work for work in host.pending if work.started] if host else []


def thread_states(worker):
    host = worker.host()
    return sorted(thread.state for thread in host.threads) if host else []


def test_arguments_input_exit_status_and_destructors(scenario):
    run = scenario("echo", "a b", "é", stdin="one two\n")
    assert run.finish() == Ending(3)
    assert run.output == {"stdout": "one|two|[a b][é]freed 0\n", "stderr": "scenarios"}


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("fork", "3 0\n"),
        ("managed", "135 0\n"),
        ("too-large", "2\n"),
        ("polled-progress", ""),
        ("ping-pong", ""),
        ("fresh-heap", "zero\n"),
    ],
)
def test_finishes(scenario, name, printed):
    run = scenario(name)
    assert run.finish() == Ending(0)
    assert run.output["stdout"] == printed


def test_more_launches_than_a_queue_holds_from_several_threads(scenario):
    run = scenario("many", "1500")
    assert run.finish() == Ending(0)
    assert run.output["stdout"] == "4500\n"
    assert [each.count for each in run.worker.launches()] == [4500]


def test_ignored_errors_are_noted_even_without_a_clean_exit(scenario):
    run = scenario("ignored")
    run.finish()
    memset, launch = run.worker.notes()
    assert memset.startswith(f"cudaMemset on line {run.line('memset')} failed with cudaErrorInvalidValue")
    assert launch.startswith(f"The launch of put on line {run.line('launch')} failed")
    assert "not 2,000" in launch


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("dereference", "pointer to device memory"),
        ("bad-copy", "null"),
        ("abort", "SIGABRT"),
        ("read-only-copy", "does not own"),
    ],
)
def test_a_host_crash_is_a_fault_with_its_line(scenario, name, words):
    run = scenario(name)
    fault = run.finish().fault
    assert fault.kind == "host-crash"
    assert words in fault.message
    path, line = fault.frames[0]
    assert path in run.worker.modules()[0].sources
    assert line == run.line(name)
    assert run.output["stdout"] == ("so far" if name == "dereference" else "")


def test_a_stack_overflow_is_named(scenario):
    assert "overflowed its stack" in scenario("overflow").finish().fault.message


@pytest.mark.parametrize(("name", "call"), [("cufft", "cufftCreate"), ("ipc", "cudaIpcGetMemHandle")])
def test_what_is_missing_is_refused_by_name_when_it_is_called(scenario, name, call):
    run = scenario(name)
    with pytest.raises(UnsupportedError, match=rf"{call} \(line {run.line(name)}\).*--backend gpu"):
        run.finish()
    assert run.output["stdout"] == ("before" if name == "cufft" else "")


def test_cuda_in_a_forked_child_is_refused(scenario):
    with pytest.raises(UnsupportedError, match="forked"):
        scenario("early-fork").finish()


def test_a_fault_is_sticky_and_leaves_the_device_readable(scenario):
    run = scenario("sticky")
    fault = run.finish().fault
    assert fault.kind == "illegal-address"
    run.worker.wait(0)
    assert run.worker.read_memory(fault.address - 128, 128) == bytes(128)
    assert [work.launch.kernel for work in run.worker.host().pending] == [fault.launch.kernel]
    assert run.worker.notes() == []
    assert run.output["stdout"] == "an illegal memory access was encountered\n700 700\n"


def test_a_fault_in_a_launch_that_nobody_waits_for_is_seen(scenario):
    run = scenario("unsynchronised-assert")
    assert run.finish().fault.kind == "assert"
    run.worker.end()
    assert "value > 0" in run.output["stderr"]


def test_output_that_a_gpu_would_lose_comes_with_a_note(scenario):
    run = scenario("unsynchronised-print")
    assert run.finish() == Ending(0)
    assert run.output["stdout"] == "device 7\n"
    (note,) = run.worker.notes()
    assert "cudaDeviceSynchronize" in note


def test_a_kernel_that_is_left_running_gets_a_note(scenario):
    run = scenario("abandoned")
    assert run.finish() == Ending(0)
    assert run.worker.notes() == ["The program ended before await had finished: nothing waited for it."]


def test_the_table_can_be_written_and_an_interrupted_wait_leaves_it_readable(scenario):
    run = scenario("queued")
    run.until(started_kernels)
    assert run.worker.write_table(table.size_on(run.worker.card) - 4, b"mark")
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            run.worker.wait(1000)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert run.worker.read_table(table.size_on(run.worker.card) - 4, 4).tobytes() == b"mark"
    assert started_kernels(run.worker)


def test_ending_a_run_keeps_its_output_and_leaves_no_process(scenario):
    before = set(psutil.Process().children(recursive=True))
    run = scenario("printed")
    run.until(started_kernels)
    run.worker.end()
    assert run.output["stdout"] == "host, with no newline: device 7\n"
    assert set(psutil.Process().children(recursive=True)) <= before


def test_the_host_state_shows_who_waits_for_what(scenario):
    run = scenario("queued")
    assert run.until(lambda worker: started_kernels(worker) and thread_states(worker) == ["idle", "waiting"]) is None
    host = run.worker.host()
    poll, memset, put = host.pending
    (buffer,) = (each for each in run.worker.allocations() if each.kind == "device")
    assert poll.after == () and poll.started <= time.monotonic()
    assert poll.launch.parameters == buffer.address.to_bytes(8, "little")
    assert (memset.kind, memset.after, memset.writes) == ("copy", (poll.id,), (buffer.address, 4))
    assert (put.after, put.started) == ((poll.id,), None)
    (waiting,) = (thread for thread in host.threads if thread.state == "waiting")
    assert (waiting.call, waiting.waits_for) == ("cudaStreamSynchronize", (poll.id, put.id))
    assert run.worker.runnable_lanes().sum() == 1


def test_a_sleeping_thread_could_still_act(scenario):
    run = scenario("sleeper")
    run.until(lambda worker: "waiting" in thread_states(worker))
    assert thread_states(run.worker) == ["active", "waiting"]


def test_launches_are_seen_at_the_same_point_whatever_the_host_did_before(scenario):
    def first_sight(delay):
        run = scenario("repeatable", delay)
        run.until(lambda worker: len(started_kernels(worker)) == 2)
        (buffer,) = (each for each in run.worker.allocations() if each.kind == "device")
        seen = run.worker.read_memory(buffer.address, 64), run.worker.now()
        time.sleep(0.05)
        assert seen == (run.worker.read_memory(buffer.address, 64), run.worker.now())
        start, end = (each.given(table.slots_on(run.worker.card)) for each in (table.PROGRESS_AT, table.CALLS_AT))
        return seen[0], run.worker.read_table(start, end - start).tobytes()

    first = first_sight("0")
    assert any(first[0][32:])
    assert first_sight("33000") == first
