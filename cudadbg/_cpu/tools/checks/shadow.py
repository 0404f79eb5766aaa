"""A cell for each word of memory that kernels have touched."""

from __future__ import annotations

from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG
from cudadbg._cpu.dsl.language import clear_bytes, native, size_of
from cudadbg._cpu.tools.checks.state import PAGE_CELLS, PAGE_SHIFT, SET_SHIFT, Cell, Cells, Checks, Page, mixed

PAGE_BYTES = PAGE_CELLS * size_of(Cell)


@native
def page_for(checks: Checks, key: int) -> Page:
    at = mixed(key)
    while checks.pages[at & checks.page_mask].key and checks.pages[at & checks.page_mask].key != key:
        at += 1
    return checks.pages[at & checks.page_mask]


@native
def bytes_within(word: int, start: int, end: int) -> int:
    """A bit for each of the word's bytes."""
    return (1 << max(min(end - word, 4), 0)) - 1 >> max(min(start - word, 4), 0) << max(min(start - word, 4), 0)


@native
def fill_page(checks: Checks, page: Page, start: int) -> None:
    for index in range(PAGE_CELLS):
        page.cells[index].contents = 15 << SET_SHIFT
    for span in range(checks.unset_count):
        low, high = checks.unset[2 * span], checks.unset[2 * span + 1]
        if low < start + 4 * PAGE_CELLS and start < high:
            for index in range(PAGE_CELLS):
                page.cells[index].contents &= ~(bytes_within(start + 4 * index, low, high) << SET_SHIFT)


@native
def cell_of(checks: Checks, address: int, place: int, launch: int) -> Cell:
    """Shared memory goes by where it lies, so that a block takes over the cells of one that has left."""
    key, owner = address >> PAGE_SHIFT, 0
    if address & SHARED_TAG:
        key = SHARED_TAG | place - (address & SHARED_OFFSET) + ((address & SHARED_OFFSET) >> PAGE_SHIFT)
        owner = address & ~SHARED_OFFSET | launch
    page = checks.last_page
    if page.key != key:
        page = page_for(checks, key)
        if not page.key:
            if checks.page_count == checks.page_room:
                checks.is_full = 1
                return Cell(0)
            page.key, page.owner, page.cells = key, owner, Cells(checks.cells + checks.page_count * PAGE_BYTES)
            checks.page_count += 1
            if not owner:
                fill_page(checks, page, key << PAGE_SHIFT)
        checks.last_page = page
    if page.owner != owner:
        page.owner = owner
        clear_bytes(page.cells.address, PAGE_BYTES)
    return page.cells[address >> 2 & PAGE_CELLS - 1]


@native
def known_cell(checks: Checks, address: int) -> int:
    page = page_for(checks, address >> PAGE_SHIFT)
    return page.cells[address >> 2 & PAGE_CELLS - 1].address if page.key else 0


@native
def mark_set(checks: Checks, start: int, end: int) -> int:
    """The host has written this global memory, after all that kernels did there."""
    number = start >> PAGE_SHIFT
    while checks.page_count and number << PAGE_SHIFT < end:
        page = page_for(checks, number)
        for index in range(PAGE_CELLS if page.key else 0):
            written = bytes_within((number << PAGE_SHIFT) + 4 * index, start, end)
            page.cells[index].contents |= written << SET_SHIFT
        number += 1
    return 0
