"""Puts the variables of a launch that was stopped into its record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from cudadbg._report import ranges
from cudadbg._report.model import Record, Span
from cudadbg._report.values import CallValues, Stretch, ThreadValues, Values
from cudadbg._symbols.kernels import Catalogue
from cudadbg._target.debugging import HasValues
from cudadbg._target.worker import Launch, Worker

_MOST_ROOTS = 32
_MOST_THREADS = 96
_MADE_UP_ADDRESS = 0x7C << 56


def record_values(record: Record, worker: Worker, catalogue: Catalogue, launches: Sequence[Launch]) -> None:
    if not any(module.debug for module in worker.modules()):
        return
    for launch in launches:
        if (catalogue.name_of(launch.kernel), launch.grid, launch.block) == (record.kernel, record.grid, record.block):
            threads = chosen_threads(record)
            if isinstance(worker, HasValues):
                record.values = worker.values(launch, threads)
            record.values = record.values or arguments_of(launch, catalogue, threads[:1])
            return


def chosen_threads(record: Record) -> list[tuple[int, int, bool]]:
    """The roots, and one of each other group: block, thread, and whether it is a root."""
    live = [each for each in record.threads if each.state not in ("exited", "not-started")]
    roots = [each for each in live if each.role == "root" or each.state == "faulted"]
    chosen = {first: True for group in roots for first in islice(_members(group.spans), 1)}
    chosen |= dict.fromkeys(islice((each for group in roots for each in _members(group.spans)), _MOST_ROOTS), True)
    for group in live:
        chosen |= {first: False for first in islice(_members(group.spans), 1) if first not in chosen}
    return [(*place, is_root) for place, is_root in chosen.items()][:_MOST_THREADS]


def _members(spans: list[Span]) -> Iterator[tuple[int, int]]:
    for span in sorted(spans, key=lambda span: (span.blocks[0], span.threads[0])):
        yield from ((block, thread) for block in ranges.members(span.blocks) for thread in ranges.members(span.threads))


def arguments_of(launch: Launch, catalogue: Catalogue, threads: Sequence[tuple[int, int, bool]]) -> Values | None:
    """For a device that does not show its threads' variables."""
    from cudadbg._card import round_up
    from cudadbg._symbols.operands import Operand
    from cudadbg._symbols.saved import SavedMemory, TypeTable, saved_value
    from cudadbg._symbols.terms import constant

    kernel = catalogue.by_symbol(launch.kernel)
    if not kernel or not launch.parameters:
        return None
    memory, table = [Stretch(_MADE_UP_ADDRESS, launch.parameters)], TypeTable()
    call, offset = CallValues(0, kernel.name, "", 0), 0
    declared = kernel.plan.module.functions[launch.kernel].params
    for parameter, laid_out in zip(kernel.symbols.parameters(kernel.info), declared, strict=False):
        offset = round_up(offset, laid_out.align)
        if parameter.declared:
            operand = Operand(parameter.declared, constant(_MADE_UP_ADDRESS + offset))
            call.variables.append(saved_value(parameter.name, "argument", operand, SavedMemory(memory), table))
        offset += laid_out.size
    kept = [ThreadValues(block, thread, [call], is_root) for block, thread, is_root in threads or [(0, 0, False)]]
    return Values(kept, [], table.entries, memory, arguments_only=True)
