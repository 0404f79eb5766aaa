"""Every program of `programs/`, against the answer in its folder's cases.toml."""

import math
import re

import pytest
from agreement import check_agreement
from known_programs import CASES, PATHS

import cudadbg
from cudadbg._report.consistency import problems

DEADLINES = {"hung": 60, "timeout": 1}
UNPROVABLE_DEADLINE = 3


def runs():
    for name, case in CASES.items():
        for variant in (None, "deadline", "lockstep", "serial"):
            if variant and variant not in case:
                continue
            answer = case[variant] if variant else case
            schedule = variant if variant in ("lockstep", "serial") else "independent"
            timeout = UNPROVABLE_DEADLINE if answer.get("unprovable") else DEADLINES.get(answer["verdict"])
            options = {"args": case.get("args", []), "schedule": schedule, "timeout": timeout} | case.get("options", {})
            run, label = (PATHS[name], options, answer), "-".join(filter(None, (name, variant)))
            if not case.get("heavy"):
                yield pytest.param(*run, "cpu", id=f"{label}-cpu")
            if not case.get("managed") and schedule == "independent" and not {"sanitize", "explore"} & options.keys():
                yield pytest.param(*run, "gpu", id=f"{label}-gpu", marks=pytest.mark.gpu)


@pytest.mark.parametrize(("path", "options", "answer", "backend"), list(runs()))
def test_the_report_gives_the_known_answer(path, options, answer, backend):
    check(cudadbg.run(path, backend=backend, check=False, **options)._record, answer)


def check(record, answer):
    may_time_out = answer.get("unprovable") or answer.get("may_not_end")
    assert record.verdict in (answer["verdict"], *["timeout"] * bool(may_time_out))
    assert not list(problems(record))
    check_agreement(record)
    assert record.stdout.startswith(answer.get("printed", ""))
    assert all(word in " ".join(record.notes) for word in answer.get("mentions", []))
    if record.verdict == "finished":
        assert (record.stdout, record.exit_code) == (answer.get("stdout", record.stdout), answer.get("exit", 0))
        check_findings(record.findings, answer)
    elif "cause" in answer:
        check_cause(record.cause, answer)
    elif answer["verdict"] == "timeout":
        assert record.cause is None
    if record.verdict == "timeout" and record.cause:
        assert record.cause.certainty == "suspected"
    if record.verdict == "hung":
        assert sum(group.count for group in record.threads) == math.prod(record.grid + record.block)
        assert record.threads[0].role == "root"
        assert {group.line for group in record.threads} & {*answer["lines"], *answer.get("victims", [])}
        assert any(node.root for node in record.graph.nodes)


def check_findings(findings, answer):
    assert {each.kind for each in findings} <= {answer.get("finding")}, findings
    if "lines" in answer and "finding" in answer:
        assert any(set(answer["lines"]) <= set(each.lines) for each in findings), findings


def check_cause(cause, answer):
    told = " ".join([cause.summary, *cause.details, cause.fix or ""])
    assert cause.kind in (answer["cause"], *answer.get("also_ok", [])), told
    assert cause.lines[0] in answer["lines"], told
    assert "cites" not in answer or set(cause.lines) & set(answer["cites"]), told
    assert "certainty" not in answer or cause.certainty == answer["certainty"], told
    assert [words for words in answer.get("says", []) if words not in told] == [], told
    assert "never_says" not in answer or not re.search(answer["never_says"], told), told
