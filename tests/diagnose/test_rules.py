"""Rules, certainty and wording, from evidence alone."""

import msgspec
import pytest
from known_programs import PATHS

import cudadbg
from cudadbg._causes import diagnosis, facts
from cudadbg._causes.evidence import Evidence, Root, Waiting
from cudadbg._causes.ranking import explanations
from cudadbg._causes.wording.cause import write_cause
from cudadbg._report.model import Frame


def line(number):
    return facts.Line(f"line {number}", (Frame("a.cu", number),))


def cause_of(evidence):
    return write_cause(explanations(evidence)[0], evidence)


def lock_wait(*more, is_hung=True):
    wait = Waiting("lock", line(3), facts.Threads("3 threads", 3), False, (facts.Polled("*lock", "1"), *more))
    return Evidence((Root((wait,)),), is_hung)


HOLDER = facts.Taken(facts.Threads("thread 0", 1), line(4), "exited")
BYPASS = facts.Bypassed((line(5),), line(8), is_certain=True)


def test_a_cause_whose_facts_were_all_observed_is_proven_and_cites_them():
    cause = cause_of(lock_wait(HOLDER, BYPASS))
    assert (cause.kind, cause.certainty, cause.lines) == ("lock-not-released", "proven", [3, 4, 5, 8])


def test_one_inferred_fact_makes_it_suspected():
    assert cause_of(lock_wait(HOLDER, msgspec.structs.replace(BYPASS, observed=False))).certainty == "suspected"


def test_no_cause_is_proven_of_a_launch_that_is_not_proven_hung():
    assert cause_of(lock_wait(HOLDER, BYPASS, is_hung=False)).certainty == "suspected"


def test_a_lock_that_was_never_free_is_not_blamed_on_a_holder():
    cause = cause_of(lock_wait(facts.NeverTaken(), facts.Start("-1", "call", "cudaMemset", line(20))))
    assert (cause.kind, cause.lines) == ("never-signalled", [3, 20])
    assert "releas" not in (cause.fix or "")


@pytest.mark.parametrize("name", ["ledger_post", "lock_memset", "page_cache", "forgot_step", "signal_slope"])
def test_saved_evidence_gives_the_cause_that_the_run_did(name, monkeypatch):
    saved = []
    monkeypatch.setattr(
        diagnosis, "explanations", lambda each: saved.append(msgspec.json.encode(each)) or explanations(each)
    )
    report = cudadbg.run(PATHS[name], backend="cpu", check=False)
    assert cause_of(msgspec.json.decode(saved[-1], type=Evidence)) == report.cause
