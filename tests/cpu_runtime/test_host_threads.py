"""What /proc tells about the threads of a real process."""

import subprocess
import sys
import time

import pytest

from cudadbg._device import host_threads

PRELUDE = "import signal, sys, threading, time\nlock = threading.Lock(); lock.acquire()\n"


@pytest.fixture
def blocked():
    """Starts a process and returns its pid once it has had time to block in `statement`."""
    children = []

    def start(statement, before=""):
        code = f"{PRELUDE}{before}\nprint(flush=True)\n{statement}"
        children.append(subprocess.Popen([sys.executable, "-S", "-c", code], stdin=-1, stdout=-1))
        children[-1].stdout.readline()
        time.sleep(0.1)
        return children[-1].pid

    yield start
    for child in children:
        child.kill()
        child.communicate()


def test_a_wait_that_only_another_thread_can_end_is_idle(blocked):
    pid = blocked("lock.acquire()")
    deadline = time.monotonic() + 20
    while (first := host_threads.thread_state(pid, pid)).state != "idle":
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert host_threads.thread_state(pid, pid) == first
    assert not host_threads.expects_signal(pid)


@pytest.mark.parametrize("statement", ["lock.acquire(timeout=600)", "time.sleep(600)", "input()", "signal.pause()"])
def test_a_wait_that_can_end_from_outside_is_active(blocked, statement):
    pid = blocked(statement)
    first, second = (host_threads.thread_state(pid, pid) for _ in range(2))
    assert first.state == second.state == "active"
    assert first.serial != second.serial


def test_a_handler_for_alarms_could_run_at_any_time(blocked):
    assert host_threads.expects_signal(blocked("lock.acquire()", "signal.signal(signal.SIGALRM, print)"))


def test_a_thread_that_has_ended_has_no_state(blocked):
    pid = blocked("input()", "thread = threading.Thread(); thread.start(); thread.join()")
    assert host_threads.thread_ids(pid) == [pid]
    assert host_threads.thread_state(pid, pid + 1) is None
