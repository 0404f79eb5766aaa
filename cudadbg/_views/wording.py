"""The phrases and number formats that the views share."""

from __future__ import annotations

import re

from cudadbg._report import ranges
from cudadbg._report.model import NO_GPU_NOTE, Cause, Dim3, Frame, Ranges, Record, Sample, ThreadGroup
from cudadbg._views.states import LOOKS

# What a terminal would obey (all but tab and newline), what reorders text, and what UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text, with control characters written out as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    line = printable(text[: width + 1]).replace("\n", " ").replace("\t", " ")
    return line if len(line) <= width else line[: width - 3] + "..."


def abridged(text: str, limit: int) -> str:
    """A program's output, with its middle cut if it is longer than `limit` characters."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}\n[{len(text) - limit:,} characters cut]\n{text[-(limit // 2) :]}"
    return printable(text)


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "ss")) else "s"
    return f"{count:,} {noun}{ending}"


def rough(number: float) -> str:
    """2,140,000 as "2.1 M"."""
    for unit, scale in (("T", 1e12), ("G", 1e9), ("M", 1e6)):
        if number >= scale:
            return f"{number / scale:.1f} {unit}"
    if number >= 1e4:
        return f"{number / 1e3:.0f} k"
    return f"{number:,.0f}" if number >= 10 or number == int(number) else f"{number:.2g}"


def seconds(time: float) -> str:
    if time < 0.9995:
        return f"{time * 1000:.0f} ms"
    if time < 120:
        return f"{time:.1f} s"
    return f"{time // 60:,.0f} min {time % 60 // 1:.0f} s"


def triple(values: Dim3) -> str:
    return "({},{},{})".format(*values)


def shape(dims: Dim3) -> str:
    return str(dims[0]) if dims[1:] == (1, 1) else triple(dims)


def launch(kernel: str | None, grid: Dim3 | None, block: Dim3 | None, *, triton: bool = False) -> str:
    name = one_line(kernel or "", 100)
    if grid is None or block is None:
        return name
    if triton:
        return f"{name}[{shape(grid)}] with {plural(-(-block[0] // ranges.WARP), 'warp')}"
    return f"{name}<<<{shape(grid)}, {shape(block)}>>>"


def is_triton(record: Record) -> bool:
    """Whether the launch that ended the run is a Triton kernel, whose blocks are called programs."""
    files = {group.file for group in record.threads}
    sources = [source for source in record.sources if source.name in files] or record.sources
    return any(source.language == "triton" for source in sources)


def block_noun(record: Record) -> str:
    return "program" if is_triton(record) else "block"


def verdict(record: Record) -> str:
    if record.verdict == "timeout":
        return "INTERRUPTED" if record.interrupted else "TIMED OUT"
    return record.verdict.upper()


def last_launch(record: Record) -> str:
    return launch(record.kernel, record.grid, record.block, triton=is_triton(record))


def device(record: Record) -> str:
    name = one_line(record.device)
    if record.backend == "gpu":
        return name or "the GPU"
    if "CPU" not in name:
        name = f"the CPU, modelling {name}" if name else "the CPU"
    schedule = one_line(record.options.get("schedule", "independent"))
    return name if schedule == "independent" or schedule in name else f"{name} ({schedule} schedule)"


def circumstances(record: Record) -> str:
    """When and where the run ended: "stopped after 0.4 s on NVIDIA H100"."""
    if record.verdict == "finished":
        count = sum(launch.count for launch in record.launches)
        status = f", exit status {record.exit_code}" if record.exit_code else ""
        found = f", {plural(len(record.findings), 'finding')}" if record.findings else ""
        gaps = ", not all checked for races" if record.unchecked and "sanitize" not in record.options else ""
        return f"{plural(count, 'launch')} on {device(record)}{status}{found}{gaps}"
    # A deadline is in real time, and would seem to have been missed.
    clock = " of modelled time" if record.backend == "cpu" and record.verdict == "timeout" else ""
    stopped = "" if record.elapsed is None else f"stopped after {seconds(record.elapsed)}{clock} "
    return f"{stopped}on {device(record)}"


def stall(record: Record) -> str:
    """When progress stopped, if it did. At 0, it had stopped by the first look."""
    if record.stalled_at is None:
        return ""
    if record.stalled_at:
        return f"progress stopped at {seconds(record.stalled_at)}"
    first_look = min((sample.time for sample in record.timeline), default=record.elapsed)
    return f"progress stopped in the first {seconds(first_look)}" if first_look else "progress stopped at once"


def quiet_line(record: Record) -> str:
    """With `other_notes`, all that a run that finished shows."""
    fell_back = ". No GPU was found." if NO_GPU_NOTE in record.notes else ""
    return f"cudadbg: finished, {circumstances(record)}{fell_back}"


def other_notes(record: Record) -> list[str]:
    return [note for note in record.notes if note != NO_GPU_NOTE]


def cause_label(cause: Cause) -> str:
    return f"Cause ({cause.certainty})"


def cause_details(cause: Cause) -> list[str]:
    details = list(cause.details)
    if cause.lines and not cause.exact_line and not any("last" in text for text in (cause.summary, *details)):
        details.append(f"Line {cause.lines[0]} is the last one known: the thread may have gone further.")
    return details


def environment(record: Record) -> str:
    # An older release saved the program's arguments, which may be secret.
    options = ", ".join(f"{name}={value}" for name, value in record.options.items() if name != "args")
    parts = (f"{record.backend.upper()} back end", record.device, record.toolkit, options)
    return one_line("; ".join(part for part in parts if part), 1000)


def numbers(values: Ranges, dims: Dim3 | None = None, width: int = 24) -> str:
    """Ranges as "0-3, 8", cut to about `width` characters. In a shape of several dimensions they are coordinates."""

    def name(number: int) -> str:
        return triple(ranges.coordinates(number, dims)) if dims and dims[1:] != (1, 1) else str(number)

    def run(pair: tuple[int, int]) -> str:
        return name(pair[0]) if pair[0] == pair[1] else f"{name(pair[0])}-{name(pair[1])}"

    parts = [run(pair) for pair in values[:width]]
    if len(values) <= 2 or len(", ".join(parts)) <= width:
        return ", ".join(parts)
    last = run(values[-1])
    while len(parts) > 1 and len(", ".join([*parts, "...", last])) > width:
        parts.pop()
    return ", ".join([*parts, "...", last])


def passes(group: ThreadGroup) -> str:
    if not group.passes or not group.passes[1]:
        return ""
    least, most = map(rough, group.passes)
    return least if least == most else f"{least} to {most}"


def progress(group: ThreadGroup) -> str:
    """Whether the group advances, and how fast it loops."""
    word = {True: "advancing", False: "not advancing", None: ""}[group.advancing]
    return ", ".join(part for part in (word, f"{rough(group.rate)} passes/s" if group.rate else "") if part)


def state_count(group: ThreadGroup) -> str:
    return f"{group.count:,} {LOOKS[group.state].label}"


def block_counts(sample: Sample, *, triton: bool) -> str:
    noun = "program" if triton else "block"
    done, running, waiting = sample.blocks_done, sample.blocks_running, sample.blocks_not_started
    return f"{plural(done, noun)} done, {running:,} running, {waiting:,} not started"


def line_number(file: str | None, line: int, with_file: bool) -> str:
    return f"{one_line(file, 40)}:{line}" if with_file and file else str(line)


def place(file: str | None, line: int, with_file: bool) -> str:
    return ("" if with_file else "line ") + line_number(file, line, with_file)


def group_line(group: ThreadGroup, with_file: bool = False) -> str:
    """For a table's column. `~` marks a line that is inferred, or the last one known."""
    if group.line is None:
        return ""
    return ("" if group.exact else "~") + line_number(group.file, group.line, with_file)


def story(group: ThreadGroup, with_file: bool) -> str:
    """Such as "took the lock on line 16, left on line 20"."""
    return ", ".join(
        f"{one_line(step.deed, 60)} on {' from '.join(place(each.file, each.line, with_file) for each in step.chain)}"
        for step in group.steps
    )


def frame(entry: Frame) -> str:
    where = f"{entry.file}:{entry.line}"
    return one_line(f"{one_line(entry.function, 120)} at {where}" if entry.function else where)
