"""What a diagnosis says, beyond its kind and line."""

import pytest
from known_programs import PATHS

import cudadbg


def run(name, **options):
    return cudadbg.run(PATHS[name], backend="cpu", check=False, **options)._record


def told(record):
    return " ".join([record.cause.summary, *record.cause.details, record.cause.fix or ""])


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("phase_gate", ["*arrived to reach 20000", "It is 1056", "at most 1,056 fit", "2,048 threads"]),
        ("layer_blend", ["exposure->strips_left", "at most 264 fit", "102,400 bytes a block"]),
        ("ledger_post", ["account->lock", "took it on line 16, and exited", "branch on line 20"]),
        ("slab_pool", ["wants it again", "called from line 22"]),
        ("page_cache", ["table_mutex", "pool_mutex", "the same order"]),
        ("stage_handoff", ["build_curve would write it on line 12", "queued behind apply_curve"]),
        ("score_groups", ["needs 256 threads, and 128 wait", "at barrier 2"]),
        ("row_energy", ["lanes 12-31", "0x00000fff"]),
        ("signal_slope", ["128 of 130 arrivals"]),
        ("sample_widen", ["1,024 bytes short", "expect_tx"]),
        ("frame_encode", ["next_slice to become 0", "It is 12"]),
        ("command_port", ["port[2].op", "inside cudaDeviceSynchronize"]),
        ("trial_budget", ["budget_spent", "Memory now holds 1", "cuda::atomic"]),
        ("tone_curve", ["every 256 passes", "8-bit"]),
    ],
)
def test_a_cause_sets_what_is_awaited_against_what_is_there(name, phrases):
    record = run(name)
    assert [each for each in phrases if each not in told(record)] == [], told(record)
    # That the earlier launch's value was not meant to stay is only the likeliest reading.
    assert record.cause.certainty == ("suspected" if name == "frame_encode" else "proven")


def test_the_graph_leads_from_those_behind_through_the_root_to_the_blocks_that_never_started():
    graph = run("phase_gate").graph
    nodes = {node.id: node for node in graph.nodes}
    assert {(nodes[edge.waiter].kind, nodes[edge.provider].kind) for edge in graph.edges} == {
        ("barrier", "poll"),
        ("poll", "not-started"),
    }
    assert sorted(node.count for node in graph.nodes) == [1056, 269_280, 4_849_664]


def test_each_step_of_a_cycle_is_told():
    record = run("ring_shift")
    assert [f"sent[{block}]" in told(record) for block in range(6)] == [True] * 6
    assert sum(node.root for node in record.graph.nodes) == 6


@pytest.mark.parametrize("name", ["ledger_post", "vocab_build"])
def test_a_report_from_the_cpu_is_the_same_every_time(name):
    first, second = run(name), run(name)
    assert (first.cause, first.threads, first.graph) == (second.cause, second.threads, second.graph)


@pytest.mark.parametrize(
    ("name", "would_hang"),
    [
        ("visitor_count", True),
        ("table_resize", True),
        ("auction_bids", True),
        ("visitor_count_retry", False),
        ("visitor_count_per_block", False),
        ("lattice_steps", False),
        ("auction_bids_fixed", False),
    ],
)
def test_a_run_that_would_hang_before_volta_gets_a_note(name, would_hang):
    assert any("--schedule lockstep" in note for note in run(name).notes) == would_hang


def test_a_faulting_thread_is_set_apart_from_the_rest():
    record = run("edge_blur")
    assert [(group.state, group.line, group.count) for group in record.threads] == [
        ("faulted", 10, 1),
        ("unknown", None, 8191),
    ]


def test_a_bug_in_the_search_for_a_cause_still_leaves_the_threads(monkeypatch):
    monkeypatch.setattr("cudadbg._causes.waits.reads.name_of", lambda *_: 1 / 0)
    record = run("vector_poll")
    assert (record.verdict, record.cause) == ("hung", None)
    assert [(group.state, group.line) for group in record.threads] == [("spinning", 4)]
    assert "ZeroDivisionError" in record.observations[0]
