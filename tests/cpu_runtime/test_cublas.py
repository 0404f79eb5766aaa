"""cuBLAS on the CPU back end."""

from pathlib import Path

import pytest

import cudadbg

PROGRAM = Path(__file__).with_name("blas.cu")


def line(mark):
    return 1 + next(at for at, text in enumerate(PROGRAM.read_text().splitlines()) if text.endswith(f"// {mark}"))


def run(*args):
    return cudadbg.run(PROGRAM, args=args, backend="cpu", compiler_args="-lcublas", check=False)._record


@pytest.mark.parametrize("scenario", ["arithmetic", "order"])
def test_results_are_right_and_give_no_finding(scenario):
    record = run(scenario)
    assert (record.verdict, record.stdout, record.findings, record.notes) == ("finished", "PASSED\n", [], [])


def test_bad_arguments_get_a_status_and_a_note():
    record = run("statuses")
    assert record.stdout == "CUBLAS_STATUS_MAPPING_ERROR\nPASSED\n"
    assert record.notes[0].startswith(
        f"cublasSgemm on line {line('lda')} of blas.cu failed with CUBLAS_STATUS_INVALID_VALUE: lda is 3,"
    )
    assert not any("cublasGetVector" in note for note in record.notes)


def test_an_operand_that_is_too_small_is_a_fault_on_the_line_of_the_call():
    record = run("overrun")
    assert (record.verdict, record.stdout) == ("fault", "cudaErrorIllegalAddress\n")
    assert record.cause.lines == [line("overrun")]
    assert "cublasSgemm, A runs 16 bytes past the end of a buffer of 64 bytes" in record.cause.summary


@pytest.mark.parametrize(
    ("scenario", "wrong", "kind", "marks"),
    [("gaps", 1, "uninitialised", ["added"]), ("unordered", 0, "race", ["filled", "unordered"])],
)
def test_the_checker_knows_just_which_elements_were_written(scenario, wrong, kind, marks):
    assert run(scenario, 1 - wrong).findings == []
    (finding,) = run(scenario, wrong).findings
    assert finding.kind == kind and set(map(line, marks)) <= set(finding.lines)


def test_a_hang_names_the_call_that_wrote_the_awaited_word():
    record = run("awaited")
    assert record.verdict == "hung" and line("awaited") in record.cause.lines
    assert "cublasScopy" in " ".join(record.cause.details)


def test_any_other_call_is_refused_by_name():
    with pytest.raises(cudadbg.UnsupportedError, match=rf"cublasStrsm \(line {line('refused')} of blas.cu\)"):
        run("refused")
