"""What the inspector is given. `js/src/payload.ts` declares the same shape."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

import msgspec

from cudadbg._report import roles
from cudadbg._report.model import Frame, Record, Sample, Span, ThreadGroup
from cudadbg._views import findings, host, sources, tables, timeline, wording
from cudadbg._views.html import highlight, variables
from cudadbg._views.states import LOOKS, ROLE_NAMES, by_interest, is_live, is_outlined

_OUTPUT_CHARACTERS = 100_000
_RANGES_A_MOMENT = 400  # the last moment keeps all of its own
_COUNTERS = 40_000
_LINKED_LINES = 200


def payload_json(record: Record) -> str:
    """JSON that can stand inside a script element, whatever the report's text holds."""
    return json.dumps(_payload(record), separators=(",", ":")).replace("<", "\\u003c")


def _payload(record: Record) -> dict[str, Any]:
    samples = timeline.moments(record)
    tracks = timeline.tracks(record, samples) if timeline.has_history(record) else []
    track_of = {id(group): at for at, track in enumerate(tracks) for groups in track.members for group in groups}
    chains: dict[tuple[Frame, ...], int] = {}
    counters_left = _COUNTERS

    def group_data(group: ThreadGroup, sample: Sample) -> dict[str, Any]:
        nonlocal counters_left
        share = None if sample is samples[-1] else max(4, _RANGES_A_MOMENT // len(sample.threads))
        keep_counters = share is None and len(group.counters) <= counters_left
        counters_left -= len(group.counters) * keep_counters
        data = {
            "state": group.state,
            "count": group.count,
            "file": None if group.line is None else sources.file_name(record, group.file),
            "line": group.line,
            "inexact": None if group.exact else True,
            "role": ROLE_NAMES[group.role],
            "story": _story(record, group),
            "outlined": is_outlined(group, sample.threads) or None,
            "chain": chains.setdefault(tuple(group.chain), len(chains)),
            "track": track_of.get(id(group)),
            "spans": _spans(group.spans, share),
            "passes": group.passes,
            "counters": group.counters if keep_counters and group.counters else None,
            "rate": _shortened(group.rate),
            "advancing": group.advancing,
            "since": group.since and round(group.since, 4),
        }
        return {key: value for key, value in data.items() if value is not None}

    moments = [
        {
            "time": round(sample.time, 4),
            "blocks": [sample.blocks_done, sample.blocks_running, sample.blocks_not_started],
            "groups": [group_data(group, sample) for group in by_interest(sample.threads)],
        }
        for sample in samples
    ]
    cause = record.cause and {
        "kind": record.cause.kind,
        "certainty": record.cause.certainty,
        "summary": record.cause.summary,
        "details": wording.cause_details(record.cause),
        "fix": record.cause.fix,
        "places": sources.cause_places(record),
    }
    found = [list(dict.fromkeys(zip(each.files, each.lines, strict=False))) for each in record.findings]
    host_rows, focus = host.row_places(record), roles.focus_of(record)
    linked = [place for places in (*found, *(row for rows in host_rows.values() for row in rows)) for place in places]
    listings = highlight.listings(record, whole_below=1500, context=25, marks=30, also=linked[:_LINKED_LINES])
    nodes = [
        msgspec.to_builtins(node) | {"spans": _spans(node.spans, None), "file": sources.file_name(record, node.file)}
        for node in record.graph.nodes
    ]
    return {
        "verdict": record.verdict,
        "verdictLabel": wording.verdict(record),
        "launch": wording.last_launch(record),
        "circumstances": wording.circumstances(record),
        "environment": wording.environment(record),
        "blockNoun": wording.block_noun(record),
        "grid": record.grid or (1, 1, 1),
        "block": record.block or (1, 1, 1),
        "cause": cause,
        "findings": [
            {
                "title": findings.title(each),
                "summary": each.summary,
                "details": findings.details(each),
                "places": places,
            }
            for each, places in zip(record.findings, found, strict=True)
        ],
        "unchecked": record.unchecked,
        "focus": focus and (focus.block, focus.thread),
        "deeds": sources.holder_deeds(record),
        "observations": record.observations,
        "notes": record.notes,
        "looks": {state: look._asdict() | {"live": is_live(state)} for state, look in LOOKS.items()},
        "sources": [
            {"name": name, "lines": list(listing.items()), "isCell": name == sources.CELL}
            for name, listing in listings.items()
        ],
        "moments": moments,
        "chains": msgspec.to_builtins(list(chains)),
        "tracks": list(map(_track, tracks)),
        "stall": None if record.stalled_at is None else {"time": record.stalled_at, "label": wording.stall(record)},
        "graph": {"nodes": nodes, "edges": msgspec.to_builtins(record.graph.edges), "omitted": record.graph.omitted},
        "launches": asdict(tables.launch_table(record)),
        "host": [
            {"title": title, "table": asdict(table), "places": host_rows[title], "open": host.has_a_part(record)}
            for title, table in host.all_tables(record).items()
        ],
        "variables": variables.kept_threads(record),
        "stdout": wording.abridged(record.stdout, _OUTPUT_CHARACTERS),
        "stderr": wording.abridged(record.stderr, _OUTPUT_CHARACTERS),
    }


def _story(record: Record, group: ThreadGroup) -> dict[str, Any] | None:
    places = list(dict.fromkeys((frame.file, frame.line) for step in group.steps for frame in step.chain))
    return {"text": wording.story(group, sources.several_files(record)), "places": places} if places else None


def _track(track: timeline.Track) -> dict[str, Any]:
    place = track.line and (track.file, track.line)
    points = [point and asdict(point) | {"rate": _shortened(point.rate)} for point in track.points]
    return {"label": track.label, "place": place, "roles": track.roles, "points": points}


def _shortened(rate: float | None) -> float | None:
    return rate and float(f"{rate:.6g}")


def _spans(spans: list[Span], limit: int | None) -> list[Any]:
    """Pairs of block ranges and thread ranges, with about `limit` ranges in all."""
    if limit is None:
        return [(span.blocks, span.threads) for span in spans]
    kept = []
    for span in spans:
        if limit <= 0:
            break
        kept.append((span.blocks[:limit], span.threads))
        limit -= len(span.blocks) + len(span.threads)
    return kept
