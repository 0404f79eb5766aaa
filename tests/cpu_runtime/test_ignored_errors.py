from cudadbg._device.ignored_errors import MAX_NOTES, ErrorJournal

INVALID = (1, "cudaErrorInvalidValue (invalid argument)")


def test_repeats_share_a_note():
    journal = ErrorJournal()
    for _ in range(1200):
        journal.failed("main", "cudaMemset", *INVALID, "the destination is a host address")
    (note,) = journal.notes()
    assert note.startswith("cudaMemset failed 1,200 times with cudaErrorInvalidValue (invalid argument): the dest")


def test_a_check_covers_only_the_latest_failure_of_its_own_thread():
    journal = ErrorJournal()
    journal.failed("main", "cudaMemset", *INVALID)
    journal.failed("main", "cudaFree", *INVALID)
    journal.failed("other", "cudaMemcpy", *INVALID)
    journal.checked("main", 1)
    journal.checked("main", 1)
    assert [note.split()[0] for note in journal.notes()] == ["cudaMemset", "cudaMemcpy"]


def test_not_ready_is_an_answer():
    journal = ErrorJournal()
    journal.failed("main", "cudaEventQuery", 600, "cudaErrorNotReady")
    assert journal.notes() == []


def test_a_flood_of_different_failures_is_counted():
    journal = ErrorJournal()
    for size in range(5000):
        journal.failed("main", "cudaMemcpy", *INVALID, f"it runs {size} bytes past the end")
    assert journal.notes()[MAX_NOTES:] == [f"{5000 - MAX_NOTES:,} more CUDA calls failed."]
