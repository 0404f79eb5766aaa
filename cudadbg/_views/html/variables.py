"""The inspector's variables panel. `js/src/panels/variables.ts` declares the same shape."""

from __future__ import annotations

from typing import Any

from cudadbg._report import ranges
from cudadbg._report.model import Record
from cudadbg._report.values import CallValues
from cudadbg._views import wording

_WIDTH = 600
_MOST_VARIABLES = 5000


def kept_threads(record: Record) -> list[dict[str, Any]]:
    if not record.values or not record.grid or not record.block:
        return []
    found, count = list[dict[str, Any]](), 0
    for each in record.values.threads:
        block, thread = ranges.coordinates(each.block, record.grid), ranges.coordinates(each.thread, record.block)
        line = next((f", line {call.line}" for call in each.calls if call.line), "")
        label = f"block {wording.triple(block)}, thread {wording.triple(thread)}{line}" + " (root)" * each.is_root
        calls = [*each.calls, *[CallValues(-1, "", "", 0, record.values.globals)] * bool(record.values.globals)]
        if (count := count + sum(len(call.variables) for call in calls)) > _MOST_VARIABLES and found:
            break
        found.append({"label": label, "calls": list(map(_call, calls))})
    return found


def _call(call: CallValues) -> dict[str, Any]:
    label = f"#{call.level} {call.function}" + f" at {call.file}:{call.line}" * bool(call.line)
    return {
        "label": label if call.level >= 0 else "global variables",
        "variables": [(each.name, each.type_name, wording.one_line(each.text, _WIDTH)) for each in call.variables],
    }
