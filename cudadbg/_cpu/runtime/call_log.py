"""Remembers the program's latest allocations, copies and launches, one for each place and target."""

from __future__ import annotations

from dataclasses import replace

from cudadbg._target.history import HostCall

_MOST_CALLS = 1024


class CallLog:
    def __init__(self) -> None:
        self._calls: dict[object, HostCall] = {}

    def add(self, call: HostCall) -> None:
        key = call.kind, call.kernel, call.address, call.size, call.offsets
        if before := self._calls.pop(key, None):
            alike = before.alike + 1 if before.data == call.data else 1
            call = replace(call, order_before=before.order, count=before.count + 1, alike=alike)
        elif len(self._calls) == _MOST_CALLS:
            del self._calls[next(iter(self._calls))]
        self._calls[key] = call

    def calls(self) -> list[HostCall]:
        return list(self._calls.values())
