import json
import math
from pathlib import Path

import made_up_reports as made_up
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudadbg import Report, UsageError
from cudadbg._report import storage
from cudadbg._views import files
from cudadbg._views.text import info

FORMAT_1 = Path(__file__).with_name("format_1.json")  # never change this file: it stands for reports in the wild
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def reloaded(record):
    return storage.from_json(storage.to_json(record, buffers=True).encode())


def load_changed(**changes):
    return storage.from_json(json.dumps(json.loads(FORMAT_1.read_bytes()) | changes).encode())


def show_every_way(record):
    for form in files.FORMS:
        assert files.render(record, form)
    for topic in ("threads", "blocks", "warps", "lanes", "kernels", "barriers"):
        assert info.answer(record, f"info {topic}")
    assert info.answer(record, "where")
    report = Report(record)
    assert len(report.threads()) == len(record.threads)
    assert len(report.buffers) <= len(record.buffers)


@pytest.mark.parametrize("make", [made_up.gate, made_up.leaked_lock, made_up.hostile, made_up.finished])
def test_json_loses_nothing(make):
    assert reloaded(make()) == make()


@seeded
@given(st.text(), st.binary(), st.floats(0, 1e9))
def test_any_text_bytes_and_time_survive(text, data, time):
    record = made_up.hostile(text)
    record.buffers[1].data, record.elapsed = data, time
    assert reloaded(record) == record


def test_the_documented_keys_are_at_the_top():
    saved = json.loads(storage.to_json(made_up.gate()))
    assert next(iter(saved.items())) == ("format", 2)
    assert {"verdict", "backend", "stdout", "exit_code", "notes", "grid", "block", "threads", "cause"} <= saved.keys()
    assert sum(group["count"] for group in saved["threads"]) == math.prod(saved["grid"] + saved["block"])
    assert {key: saved["cause"][key] for key in ("kind", "lines", "certainty")} == {
        "kind": "not-resident",
        "lines": [7],
        "certainty": "proven",
    }


def test_a_format_1_report_still_opens():
    report = Report.load(FORMAT_1)
    assert (report.verdict, report.cause.kind, report.cause.lines) == ("hung", "not-resident", [7])
    assert (report.grid, report.block, report.stdout) == ((20000, 1, 1), (256, 1, 1), "starting\n")
    assert report.buffers["arrived"].tolist() == [1056]
    assert "269,280  at barrier" in str(report)
    show_every_way(report._record)


def holds_all_of(new, old):
    """A later release may add keys, and must keep every value."""
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == old


def test_a_format_1_report_is_read_whole(tmp_path):
    Report.load(FORMAT_1).save(tmp_path / "again.json", buffers=True)
    again, original = (json.loads(path.read_bytes()) for path in (tmp_path / "again.json", FORMAT_1))
    assert holds_all_of(again | {"format": 1}, original)


def test_keys_from_a_later_release_are_ignored():
    assert load_changed(weather="fine") == load_changed()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_an_editor_saved_again_is_the_same(tmp_path, encoding):
    original = made_up.hostile()
    pretty = json.dumps(json.loads(storage.to_json(original, buffers=True)), indent=2, ensure_ascii=False)
    (tmp_path / "a b.json").write_text(pretty, encoding=encoding, newline="\r\n")
    assert storage.load(tmp_path / "a b.json") == original


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 3, "verdict": {"new": "shape"}}, "format 3.*Upgrade"),
        ({"format": 0}, "no format 0"),
        ({"verdict": "asleep"}, r"\$\.verdict"),
        ({"grid": [20001, 1, 1]}, "count 5,120,000 threads, but the launch has 5,120,256"),
        ({"grid": [10, 1, 1]}, "not in the launch"),
        ({"block": None}, "only one of"),
        ({"block": [0, 1, 1]}, "no launch has"),
        ({"focus": {"block": 20000, "thread": 0}}, "not one of its threads"),
        ({"elapsed": math.nan}, "out of range"),
        ({"graph": {"edges": [{"waiter": 1, "provider": 2, "label": ""}]}}, "names a node"),
    ],
)
def test_a_wrong_report_is_refused_with_the_reason(changes, message):
    with pytest.raises(UsageError, match=message):
        load_changed(**changes)


@pytest.mark.parametrize("data", [b"", b"[]", b"{}", b"\xff\x00\x80", b"[" * 100_000, b"<!doctype html>"], ids=len)
def test_other_files_are_refused(data):
    with pytest.raises(UsageError, match="damaged, or is not a cudadbg report"):
        storage.from_json(data)


def test_missing_and_huge_files_are_refused(tmp_path):
    with pytest.raises(UsageError, match=r"Cannot read .*gone\.json: No such file"):
        Report.load(tmp_path / "gone.json")
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(storage.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="larger than 256 MiB"):
        Report.load(tmp_path / "huge.json")


def slots(value):
    """Each place in a JSON value, as its container and key. A long list counts only by its start."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 4)):
            yield value, key
            yield from slots(value[key])


odd_values = st.one_of(
    st.sampled_from([None, True, [], {}, "", "exited", "unknown", "fault", 0, -1, 1, 10**400, 2**63, 1e308, "\ud800"]),
    st.integers(-5, 30_000),
    st.floats(),
    st.text(max_size=5),
)


@settings(seeded, max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 10**6), st.booleans(), odd_values), min_size=1, max_size=2))
def test_a_changed_report_is_shown_or_refused(changes):
    fields = json.loads(FORMAT_1.read_bytes())
    for position, delete, value in changes:
        places = list(slots(fields))
        container, key = places[position % len(places)]
        if delete:
            del container[key]
        else:
            container[key] = value
    try:
        record = storage.from_json(json.dumps(fields).encode())
    except UsageError as error:
        assert str(error).startswith("The report is")
    else:
        show_every_way(record)


@seeded
@given(st.integers(0, FORMAT_1.stat().st_size - 2))
def test_a_report_cut_short_is_refused(length):
    with pytest.raises(UsageError, match="damaged"):
        storage.from_json(FORMAT_1.read_bytes()[:length])


def test_buffers_are_saved_only_when_asked(tmp_path):
    report = Report(made_up.gate())
    report.save(tmp_path / "shared.json")
    report.save(tmp_path / "full.json", buffers=True)
    assert Report.load(tmp_path / "shared.json").buffers == {}
    cells = Report.load(tmp_path / "full.json").buffers["cells"]
    assert cells.dtype == np.float32
    assert cells.tolist() == [1.0] * 16
    with pytest.raises(UsageError, match=r"Only a \.json"):
        report.save(tmp_path / "full.html", buffers=True)


def test_the_suffix_chooses_the_form(tmp_path):
    report = Report(made_up.gate())
    for name, start in {"a.json": "{", "a.HTML": "<!doctype", "a.md": "## HUNG", "a.txt": "HUNG"}.items():
        (tmp_path / name).write_text("older")
        report.save(tmp_path / name)
        assert (tmp_path / name).read_text().startswith(start)
    with pytest.raises(UsageError, match=r"end its name with \.json, \.html, \.md, \.txt"):
        report.save(tmp_path / "a.pdf")
    with pytest.raises(UsageError, match=r"Cannot write .*No such file"):
        report.save(tmp_path / "nowhere" / "a.json")
    assert len(list(tmp_path.iterdir())) == 4
