"""Tables recorded on an H100, through the same watchdog as a live run."""

import pytest
from recording import Replay

from cudadbg._session.run import watch
from cudadbg._target.worker import Ending, Fault, HostState, HostThread, Work


def replay(worker):
    def give_up(_):
        if worker.now() > 5:
            raise KeyboardInterrupt

    return watch(worker, timeout=None, schedule="independent", on_status=give_up)


@pytest.mark.parametrize(
    ("name", "kind", "threads"),
    [
        (
            "phase_gate",
            "not-resident",
            [("spinning", 7, 1056), ("at-barrier", 9, 269_280), ("not-started", None, 4_849_664)],
        ),
        ("row_energy", "warp-sync-mismatch", [("at-warp-sync", 13, 96), ("at-barrier", 16, 928)]),
        ("token_pass", "lock-not-released", [("spinning", 7, 63), ("exited", None, 1)]),
    ],
)
def test_a_recorded_hang_gives_its_table_and_cause(name, kind, threads):
    worker = Replay(name)
    record = replay(worker)
    assert (record.verdict, record.cause.kind) == ("hung", kind)
    assert [(group.state, group.line, group.count) for group in record.threads] == threads
    assert worker.ended


def test_the_same_table_is_no_hang_while_a_host_thread_runs():
    worker = Replay("token_pass")
    host = worker.host()
    worker.host = lambda: HostState((*host.threads, HostThread("active")), host.pending)
    assert replay(worker).verdict == "timeout"


def test_a_kernel_that_the_driver_ends_is_shown_as_it_was_last_seen():
    worker = Replay("token_pass")
    host, wait, ending = worker.host(), worker.wait, Ending(None, Fault("time-limit", ""))
    worker.host = lambda: HostState((*host.threads, HostThread("active")), host.pending)
    worker.wait = lambda seconds: ending if worker.now() > 2 else wait(seconds)
    record = replay(worker)
    assert (record.verdict, record.cause, record.interrupted) == ("timeout", None, False)
    assert [(group.line, group.count) for group in record.threads] == [(7, 63), (None, 1)]
    assert [each.state for each in record.launches] == ["running"]


def test_a_frozen_table_is_no_hang():
    worker = Replay("token_pass")
    worker.write_table = lambda *_: True
    assert replay(worker).verdict == "timeout"


def test_a_copy_that_ends_after_the_last_look_is_no_hang():
    worker = Replay("token_pass")
    host, write_table = worker.host(), worker.write_table
    copying = HostState(host.threads, (*host.pending, Work(10**6, "copy", "cudaMemcpyAsync", 7, ())))
    states = [copying]
    worker.host = lambda: states.pop() if states and states[-1] is host else copying

    def end_the_copy_with_the_inquiry(offset, data):
        states.extend([] if any(data) else [host])
        return write_table(offset, data)

    worker.write_table = end_the_copy_with_the_inquiry
    assert replay(worker).verdict == "timeout"
