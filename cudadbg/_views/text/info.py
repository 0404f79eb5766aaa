"""The answers to `%cuda info ...` and `%cuda where`, with cuda-gdb's columns. State and line stand in for its PC."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from cudadbg._errors import UsageError
from cudadbg._report import ranges, roles
from cudadbg._report.model import Dim3, Focus, Frame, Record, Span, ThreadGroup, WaitNode
from cudadbg._report.ranges import WARP
from cudadbg._views import host, sources, tables, wording
from cudadbg._views.states import LOOKS, by_interest, is_live, role_mark
from cudadbg._views.text import filters

HELP = """\
%cuda info threads [FILTERS]    every thread, folded into ranges
%cuda info blocks [FILTERS]     which blocks are running, have exited or have not started
%cuda info warps [FILTERS]      the warps of the block in focus, with their lane masks
%cuda info lanes [FILTERS]      the lanes of the warp in focus
%cuda info kernels              the program's launches
%cuda info host                 the host's threads: their calls and lines
%cuda info streams              what each stream runs, and what is queued behind it
%cuda info processes            the processes of a job, with equal ranks folded together
%cuda info barriers [FILTERS]   what threads wait for at barriers, warp syncs and mbarriers
%cuda where [FILTERS]           the call chain of the thread in focus

FILTERS are any of: block 3, block (1,2), thread (1,0,0), thread 0-31, warp 2, lane 5, line 7, state spinning,
role holder. A number may also be `current` or `all`. The focus (*) is the thread that the cause is about or, if the
filters leave that out, the most telling of those that they select."""

_TABLES = {  # with what is said in the place of an empty one
    "host": "The host's threads were not seen.",
    "streams": "No stream had work.",
    "processes": "Only one process used the GPU.",
}
_ROWS = 200
_POSITION = ("State", "Filename", "Line", "Role")
_NUMERIC = ("Count", "Line", "Wp", "Ln", "Kernel", "Passes", "Launches", "Registers")
_STATUS = {"running": "Active", "queued": "Pending", "finished": "Terminated", "faulted": "Faulted"}


@dataclass
class _Query:
    record: Record
    grid: Dim3
    block: Dim3
    given: dict[str, str]
    groups: list[ThreadGroup]  # cut down to the selection
    focus: tuple[int, int]

    def block_index(self, number: int) -> str:
        return wording.triple(ranges.coordinates(number, self.grid))

    def thread_index(self, number: int) -> str:
        return wording.triple(ranges.coordinates(number, self.block))

    @property
    def block_heading(self) -> str:
        return "program_id" if wording.is_triton(self.record) else "BlockIdx"

    def blocks_to_list(self) -> Iterator[int]:
        """The block in focus, unless the filters name others."""
        if "block" not in self.given:
            return iter([self.focus[0]])
        return ranges.members(ranges.blocks_of(span for group in self.groups for span in group.spans))


def answer(record: Record, command: str) -> str:
    """`command` is what follows `%cuda`, such as "info threads block 3"."""
    words = command.split()
    if words[:2] == ["info", "cuda"]:  # as typed in cuda-gdb
        del words[1]
    if words[:1] in (["where"], ["bt"], ["backtrace"]):
        topic, rest = "where", words[1:]
    elif words[:1] == ["info"] and words[1:2] and words[1] in (*_TOPICS, "kernels", *_TABLES):
        topic, rest = words[1], words[2:]
    else:
        raise UsageError(f"Cannot read '%cuda {wording.one_line(command.strip(), 60)}'. The forms are:\n{HELP}")
    given = filters.parse(" ".join(rest))
    if topic in _TABLES:
        table = host.all_tables(record).get(topic.title())
        absent = _TABLES[topic]
        return (
            "\n".join(table.as_lines())
            if table
            else "The last run finished."
            if record.verdict == "finished"
            else absent
        )
    if topic == "kernels":
        return _kernels(record, given.get("kernel", "all"))
    if record.grid is None or record.block is None or not record.threads:
        return f"No CUDA threads: the last run {'finished' if record.verdict == 'finished' else 'was not in a launch'}."
    focus = roles.focus_of(record) or Focus(0, 0)
    selection = filters.select(given, record.grid, record.block, (focus.block, focus.thread))
    groups = selection.apply(by_interest(record.threads))
    if not groups or given.get("kernel", "all") not in ("all", "any", "current", str(_kernel_number(record))):
        return "No CUDA threads match."
    if not roles.group_of(groups, focus.block, focus.thread):
        focus = roles.most_telling(record, groups) or focus
    query = _Query(record, record.grid, record.block, given, groups, (focus.block, focus.thread))
    return _where(query) if topic == "where" else _TOPICS[topic](query)


def _kernel_number(record: Record) -> int:
    """The position in `launches` of the one that the threads belong to."""
    matching = [
        (launch.state in ("running", "faulted"), index)
        for index, launch in enumerate(record.launches)
        if tables.is_subject(record, launch)
    ]
    return max(matching, default=(False, 0))[1]


def _listing(headings: list[str], rows: Iterable[list[str]]) -> str:
    shown = list(islice(rows, _ROWS + 1))
    footer = f"Only the first {_ROWS} rows are shown. Narrow them with a filter." if len(shown) > _ROWS else ""
    return "\n".join(tables.Table(["", *headings], shown[:_ROWS], _NUMERIC, footer).without_empty_columns().as_lines())


def _star(in_focus: bool) -> str:
    return "*" if in_focus else " "


def _position(group: ThreadGroup) -> list[str]:
    return [
        LOOKS[group.state].label,
        wording.one_line(group.file or "", 60),
        wording.group_line(group),
        role_mark(group),
    ]


def _threads(query: _Query) -> str:
    """A row is these threads of each of these blocks, so a pattern that every block repeats takes one row."""

    def rows() -> Iterator[list[str]]:
        for group in query.groups:
            for span in sorted(group.spans, key=lambda span: span.blocks[0]):
                for blocks in span.blocks:
                    for threads in span.threads:
                        yield [
                            _star(ranges.holds([Span([blocks], [threads])], *query.focus)),
                            query.block_index(blocks[0]),
                            query.thread_index(threads[0]),
                            query.block_index(blocks[1]),
                            query.thread_index(threads[1]),
                            str(ranges.size([blocks]) * ranges.size([threads])),
                            *_position(group),
                        ]

    block = query.block_heading
    return _listing([block, "ThreadIdx", f"To {block}", "To ThreadIdx", "Count", *_POSITION], rows())


def _blocks(query: _Query) -> str:
    chosen = ranges.blocks_of(span for group in query.groups for span in group.spans)
    by_state: dict[str, list[Span]] = defaultdict(list)
    for group in query.record.threads:
        by_state["running" if is_live(group.state) and group.state != "unknown" else group.state] += group.spans
    states = {state: ranges.blocks_of(by_state[state]) for state in ("running", "unknown", "not-started", "exited")}
    edges = sorted({edge for pairs in (chosen, *states.values()) for a, b in pairs for edge in (a, b + 1)})
    runs = defaultdict(list)
    for first, after in pairwise(edges):
        if ranges.contains(chosen, first):
            runs[next(state for state, pairs in states.items() if ranges.contains(pairs, first))].append(
                (first, after - 1)
            )
    rows = (
        [
            _star(first <= query.focus[0] <= last),
            query.block_index(first),
            query.block_index(last),
            str(last - first + 1),
            state.replace("-", " "),
        ]
        for (first, last), state in sorted((run, state) for state in runs for run in ranges.union(runs[state]))
    )
    return _listing([query.block_heading, f"To {query.block_heading}", "Count", "State"], rows)


def _occupants(groups: list[ThreadGroup], block: int) -> dict[int, ThreadGroup]:
    return {thread: group for group in groups for thread in ranges.members(ranges.threads_in_block(group.spans, block))}


def _warps(query: _Query) -> str:
    """One row for each place that a warp's lanes are at. Its live lanes elsewhere are the divergent ones."""

    def rows() -> Iterator[list[str]]:
        for block in query.blocks_to_list():
            live = {t for t, group in _occupants(query.record.threads, block).items() if is_live(group.state)}
            places: dict[tuple[int, int], list[int]] = defaultdict(list)
            selected = _occupants(query.groups, block)
            for thread in sorted(selected):
                places[thread // WARP, id(selected[thread])].append(thread)
            for (warp, _), threads in places.items():
                here = sum(1 << thread % WARP for thread in threads)
                alive = sum(1 << lane for lane in range(WARP) if warp * WARP + lane in live)
                yield [
                    _star(block == query.focus[0] and query.focus[1] in threads),
                    str(warp),
                    f"{here:#010x}",
                    f"{alive & ~here:#010x}",
                    *_position(selected[threads[0]]),
                    str(_kernel_number(query.record)),
                    query.block_index(block),
                    query.thread_index(threads[0]),
                ]

    masks = ["Wp", "Active Lanes Mask", "Divergent Lanes Mask"]
    rest = [*_POSITION, "Kernel", query.block_heading, "First Active ThreadIdx"]
    return _listing([*masks, *rest], rows())


def _lanes(query: _Query) -> str:
    one_warp = not {"warp", "thread"} & query.given.keys()

    def rows() -> Iterator[list[str]]:
        for block in query.blocks_to_list():
            whole = _occupants(query.record.threads, block)
            for thread in sorted(_occupants(query.groups, block)):
                if one_warp and thread // WARP != query.focus[1] // WARP:
                    continue
                group, cause = whole[thread], query.record.cause
                passes = ranges.counter_of(group, block, thread)
                yield [
                    _star((block, thread) == query.focus),
                    str(thread % WARP),
                    *_position(group),
                    query.block_index(block),
                    query.thread_index(thread),
                    str(passes) if passes else wording.passes(group),
                    cause.kind if cause and group.state == "faulted" else "None",
                ]

    return _listing(["Ln", *_POSITION, query.block_heading, "ThreadIdx", "Passes", "Exception"], rows())


def _kernels(record: Record, wanted: str) -> str:
    current = _kernel_number(record) if record.threads else None
    rows = [
        [
            _star(index == current),
            str(index),
            _STATUS[launch.state],
            wording.triple(launch.grid),
            wording.triple(launch.block),
            wording.triple(launch.cluster) if launch.cluster else "",
            str(launch.count),
            wording.one_line(launch.kernel, 100),
        ]
        for index, launch in enumerate(record.launches)
        if wanted in ("all", "any", str(index)) or (wanted == "current" and index == current)
    ]
    headings = ["Kernel", "Status", "GridDim", "BlockDim", "ClusterDim", "Launches", "Invocation"]
    return _listing(headings, rows[-_ROWS:]) if rows else "No CUDA kernels."


def _waits_of(record: Record, group: ThreadGroup, block: int, thread: int) -> list[WaitNode]:
    """The thread's own waits. The graph follows only some threads, so failing that, another one's on its line."""
    own = [node for node in record.graph.nodes if ranges.holds(node.spans, block, thread)]
    alike = [node for node in record.graph.nodes if group.line and (node.file, node.line) == (group.file, group.line)]
    alike.sort(key=lambda node: not any(ranges.contains(span.threads, thread) for span in node.spans))
    return own or alike[:1]


def _barriers(query: _Query) -> str:
    def witnesses(wait: WaitNode) -> str:
        if len(wait.spans) != 1:
            return wait.who
        blocks, threads = wait.spans[0].blocks, wait.spans[0].threads
        return f"block {wording.numbers(blocks, query.grid)} thread {wording.numbers(threads, query.block)}"

    def facts(group: ThreadGroup, span: Span) -> list[str]:
        waits = _waits_of(query.record, group, span.blocks[0][0], span.threads[0][0])
        if not waits:
            return [""] * 4
        wait = waits[0]
        shared = ranges.overlap(wait.spans, [span])
        is_for_all = sum(map(ranges.span_size, shared)) == ranges.span_size(span)
        told = (wait.subject, wait.expected, wait.actual, "" if is_for_all else witnesses(wait))
        return [wording.one_line(fact or "", 60) for fact in told]

    rows = (
        [
            _star(ranges.holds([span], *query.focus)),
            wording.numbers(span.blocks, query.grid),
            wording.numbers(span.threads, query.block),
            str(ranges.span_size(span)),
            *_position(group),
            *facts(group, span),
        ]
        for group in query.groups
        if group.state in ("at-barrier", "at-warp-sync", "at-mbarrier", "parked")
        for span in sorted(group.spans, key=lambda span: span.blocks[0])
    )
    listed = list(islice(rows, _ROWS + 1))
    headings = [query.block_heading, "ThreadIdx", "Count", "Thread State", *_POSITION[1:]]
    headings += ["Barrier", "Expected", "Actual", "As Seen By"]
    return _listing(headings, listed) if listed else "No thread is at a barrier."


def _where(query: _Query) -> str:
    record, (block, thread) = query.record, query.focus
    group = _occupants(record.threads, block)[thread]
    passes = ranges.counter_of(group, block, thread)
    counted = f"{passes:,}" if passes else wording.passes(group)
    lines = [
        f"[{wording.block_noun(record)} {query.block_index(block)}, thread {query.thread_index(thread)}, "
        f"warp {thread // WARP}, lane {thread % WARP}] {LOOKS[group.state].label}"
        + (f" ({role_mark(group)})" if group.role not in (None, "faulted") else "")
        + (f", after {counted} passes" if counted else "")
    ]
    chain = group.chain or ([Frame(sources.file_name(record, group.file), group.line)] if group.line else [])
    texts = sources.source_lines(record)

    def code(frame: Frame) -> Iterator[str]:
        text = texts.get(frame.file, []) if frame.user else []
        if 0 < frame.line <= len(text):
            yield f"    {frame.line} | {wording.one_line(text[frame.line - 1].strip(), 100)}"

    for depth, frame in enumerate(chain):
        lines += [f"#{depth}  {wording.frame(frame)}", *code(frame)]
    if not chain and is_live(group.state):
        lines.append("Its line is unknown.")
    if chain and not group.exact:
        lines.append("That line is inferred, or the last one known.")
    if group.steps:
        lines.append(f"It {wording.story(group, sources.several_files(record))}.")
        lines += dict.fromkeys(line for step in group.steps for frame in step.chain for line in code(frame))
    for wait in () if group.steps and not chain else _waits_of(record, group, block, thread):
        other = "" if ranges.holds(wait.spans, block, thread) else "On this line, "
        lines.append(wording.one_line(f"{other}{wait.who}: {wait.what}", 400))
        if wait.expected or wait.actual:
            lines.append(wording.one_line(f"  expected {wait.expected or '?'}, actual {wait.actual or '?'}", 400))
    return "\n".join(lines)


_TOPICS: dict[str, Callable[[_Query], str]] = {
    "threads": _threads,
    "blocks": _blocks,
    "warps": _warps,
    "lanes": _lanes,
    "barriers": _barriers,
}
