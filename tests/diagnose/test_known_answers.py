"""Every program of `corpus/`, `unseen/` and `lookalikes/`, against the answer in its folder's cases.toml."""

import math
from pathlib import Path

import pytest
import tomli

import cudadbg
from cudadbg._report.consistency import problems

TESTS = Path(__file__).parents[1]
DEADLINES = {"hung": 60, "timeout": 1}


def runs():
    for folder in ("corpus", "unseen", "lookalikes"):
        for name, case in tomli.loads((TESTS / folder / "cases.toml").read_text()).items():
            for variant in (None, "deadline", "lockstep", "serial"):
                if variant and variant not in case:
                    continue
                answer = case[variant] if variant else case
                schedule = variant if variant in ("lockstep", "serial") else "independent"
                run = (TESTS / folder / f"{name}.cu", case.get("args", []), schedule, answer)
                label = "-".join(filter(None, (name, variant)))
                if not case.get("heavy"):
                    yield pytest.param(*run, "cpu", id=f"{label}-cpu")
                if not case.get("managed") and schedule == "independent":
                    yield pytest.param(*run, "gpu", id=f"{label}-gpu", marks=pytest.mark.gpu)


@pytest.mark.parametrize(("path", "args", "schedule", "answer", "backend"), list(runs()))
def test_the_report_gives_the_known_answer(path, args, schedule, answer, backend):
    timeout = DEADLINES.get(answer["verdict"])
    record = cudadbg.run(path, args=args, schedule=schedule, backend=backend, timeout=timeout, check=False)._record

    assert record.verdict == answer["verdict"]
    assert not list(problems(record))
    assert record.stdout.startswith(answer.get("printed", ""))
    assert all(word in " ".join(record.notes) for word in answer.get("mentions", []))
    if record.verdict == "finished":
        assert (record.stdout, record.exit_code) == (answer["stdout"], answer.get("exit", 0))
    elif record.verdict == "timeout":
        assert record.cause is None
    else:
        assert record.cause.kind in (answer["cause"], *answer.get("also_ok", []))
        assert record.cause.lines[0] in answer["lines"]
        assert "certainty" not in answer or record.cause.certainty == answer["certainty"]
        told = " ".join([record.cause.summary, *record.cause.details, record.cause.fix or ""])
        assert all(words in told for words in answer.get("says", []))
    if record.verdict == "hung":
        assert sum(group.count for group in record.threads) == math.prod(record.grid + record.block)
        assert record.threads[0].role == "root"
        assert record.cause.fix
        assert {group.line for group in record.threads} & {*answer["lines"], *answer.get("victims", [])}
        assert any(node.root for node in record.graph.nodes)
