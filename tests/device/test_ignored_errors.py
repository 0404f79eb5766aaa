from cudadbg._target.host.ignored_errors import MAX_NOTES, ErrorJournal, launch_call

INVALID = "cudaErrorInvalidValue (invalid argument)"


def test_an_unchecked_failure_is_named_with_its_count():
    journal = ErrorJournal()
    for _ in range(1200):
        journal.failed(1, "cudaMemset", 1, INVALID, "the destination is a host address")
    (note,) = journal.notes()
    assert note.startswith(f"cudaMemset failed 1,200 times with {INVALID}: the destination is a host address.")


def test_a_check_covers_only_the_latest_failure_of_its_thread():
    journal = ErrorJournal()
    journal.failed(1, "cudaMemset", 1, INVALID)
    journal.failed(1, launch_call("saxpy"), 1, INVALID)
    journal.failed(2, "cudaFree", 1, INVALID)
    journal.checked(1, 1)
    journal.checked(1, 1)
    journal.checked(2, 0)
    assert [note.split()[0] for note in journal.notes()] == ["cudaMemset", "cudaFree"]


def test_not_ready_and_repeats_of_an_error_are_not_failures():
    journal = ErrorJournal()
    journal.failed(1, "cudaStreamQuery", 600, "cudaErrorNotReady")
    journal.failed(1, "cudaPeekAtLastError", 1, INVALID)
    assert journal.notes() == []


def test_many_different_failures_are_summed_up():
    journal = ErrorJournal()
    for size in range(5000):
        journal.failed(1, "cudaMalloc", 2, "cudaErrorMemoryAllocation", f"{size} bytes")
    assert journal.notes()[MAX_NOTES:] == [f"{5000 - MAX_NOTES:,} more CUDA calls failed."]
