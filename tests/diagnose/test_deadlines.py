from pathlib import Path

import pytest

import cudadbg


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def run(request):
    def run(kernel, **options):
        path = Path(__file__).with_name("slow.cu")
        report = cudadbg.run(path, args=[kernel], backend=request.param, timeout=2, check=False, **options)
        assert report.verdict == "timeout"
        return report._record

    return run


def test_a_slow_loop_is_shown_advancing_with_its_rate_and_no_cause(run):
    record = run("long_count")
    (working,) = [group for group in record.threads if group.advancing]
    assert (working.line, working.count) == (9, 1)
    assert working.rate > 1000
    assert working.passes[0] / working.rate == pytest.approx(record.elapsed, rel=0.1, abs=0.03)
    assert (record.focus.block, record.focus.thread) == (0, 0)
    assert {(group.state, group.line) for group in record.threads if group is not working} == {("at-barrier", 10)}
    assert record.cause is None
    assert "1 thread was advancing on line 9" in record.observations[0]


def test_a_counter_that_steps_over_its_bound_is_only_suspected(run):
    cause = run("steps_over_bound").cause
    assert (cause.kind, cause.lines[0], cause.certainty) == ("endless-loop", 16, "suspected")


def test_a_poll_is_not_called_hung_while_the_host_could_answer_it(run):
    record = run("sleeping_host")
    assert (record.cause.kind, record.cause.certainty) == ("never-signalled", "suspected")
    assert any("not proven hung: a host thread is sleeping" in each for each in record.observations)


def test_without_probes_the_threads_are_unknown(run):
    record = run("long_count", instrument=False)
    assert [(group.state, group.count) for group in record.threads] == [("unknown", 64)]


def test_an_unrolled_counted_loop_is_not_suspected(run):
    assert run("unrolled_count").cause is None


def test_a_wait_inside_a_call_has_one_place_throughout(run):
    timeline = run("call_and_sleeping_host").timeline
    assert {tuple(frame.line for frame in group.chain) for each in timeline for group in each.threads} == {(29, 32)}
