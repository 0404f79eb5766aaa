"""Puts what the checks found into words, with the source's names."""

from __future__ import annotations

from cudadbg._analysis.memory import SHARED_TAG
from cudadbg._causes import phrases
from cudadbg._report.model import Finding, Frame, Record
from cudadbg._state.arguments import Arguments, Memory
from cudadbg._symbols.kernels import Catalogue
from cudadbg._target.checks import Checkup, Deed, Flaw
from cudadbg._target.history import Journalled

_MOST_FINDINGS = 50
_LACKS = {
    "release-fence": "A flag or a lock passes between them, but the first thread has no fence between this access and "
    "its signal. Add __threadfence() there, or signal with a release.",
    "acquire-fence": "A flag or a lock passes between them, but the second thread has no fence between seeing the "
    "signal and this access. Add __threadfence() there, or wait with an acquire.",
    "scope": "A flag or a lock passes between them, but a fence or an atomic on the way covers only one block.",
    "atomic-scope": "Both are atomic, but one is so only within its own block.",
    "copy-wait": "The asynchronous copy had not been waited for. A barrier alone does not complete it.",
    "stream-order": "They are in different streams, and no event or synchronisation orders them.",
    "host-sync": "The host has not synchronised with that launch.",
}


def record_findings(record: Record, checkup: Checkup | None, catalogue: Catalogue, host: Journalled | None) -> None:
    found: dict[object, Finding] = {}
    flaws = checkup.flaws if checkup else []
    # A read that races with the first write may come before it. That is the race, and no second fault.
    racing = {deed.frames for flaw in flaws if flaw.kind == "race" for deed in flaw.deeds if deed.verb == "reads"}
    for flaw in (each for each in flaws if each.kind != "uninitialised" or each.deeds[0].frames not in racing):
        if len(found) < _MOST_FINDINGS and (finding := _Telling(flaw, catalogue, host).finding()):
            key = finding.kind, frozenset(zip(finding.files, finding.lines, strict=True))
            if (first := found.setdefault(key, finding)) is not finding:
                first.count += finding.count
    record.findings, record.unchecked = list(found.values()), checkup.gaps if checkup else []


class _Telling:
    def __init__(self, flaw: Flaw, catalogue: Catalogue, host: Journalled | None) -> None:
        self._flaw, self._catalogue, self._host = flaw, catalogue, host
        self._frames = [self._own_frames(each) for each in flaw.deeds]

    def finding(self) -> Finding | None:
        """None if the user's code has no part in it."""
        flaw, sides = self._flaw, self._frames
        if not all(frames for frames, deed in zip(sides, flaw.deeds, strict=True) if deed.launch):
            return None
        summary, details = getattr(self, f"_{flaw.kind.replace('-', '_')}")()
        cited = [
            *(frames[0] for frames in sides if frames),
            *dict.fromkeys(each for frames in sides for each in frames[1:]),
        ]
        return Finding(
            flaw.kind, [each.line for each in cited], summary, [each.file for each in cited], details, flaw.count
        )

    def _race(self) -> tuple[str, list[str]]:
        first, second = deeds = self._flaw.deeds
        sides = sorted((0, 1), key=lambda side: [each.line for each in self._frames[side]])
        name, lines = self._name(second.address), list(dict.fromkeys(map(self._line, sides)))
        where = (
            f"{lines[0]} and {lines[1]} use {name} in no fixed order"
            if len(lines) > 1
            else f"threads on {lines[0]} use {name} in no fixed order"
        )
        if first.thread == second.thread and first.launch == second.launch:
            where = f"{self._line(1)} uses {name} while the same thread's copy from {self._line(0)} may be in flight"
        verbs = ["copies to" if each.verb == "copies" else each.verb for each in deeds]
        told = ", and ".join(f"{self._who(each)} {verbs[at]} it on {self._line(at)}" for at, each in enumerate(deeds))
        return f"{where}.", [
            phrases.sentence(told),
            _LACKS.get(self._flaw.lack or "") or self._missing_sync(first, second),
        ]

    def _missing_sync(self, first: Deed, second: Deed) -> str:
        assert first.thread and second.thread
        if first.thread.block != second.thread.block and second.address & SHARED_TAG:
            return "Nothing orders the two blocks of the cluster, as cluster.sync() would."
        if first.thread.block != second.thread.block:
            return "Nothing orders the two blocks. That takes an atomic, a lock or a flag with fences, or two launches."
        if first.thread.thread // 32 == second.thread.thread // 32:
            return "No barrier or __syncwarp() orders them, and even a warp's lanes need not run in step."
        return "No barrier, such as __syncthreads(), orders them."

    def _uninitialised(self) -> tuple[str, list[str]]:
        (deed,) = self._flaw.deeds
        told = phrases.sentence(f"{self._who(deed)} {deed.verb} it first")
        return f"{self._line(0)} uses {self._name(deed.address)}, which nothing has written.", [told]

    def _divergent_barrier(self) -> tuple[str, list[str]]:
        first, second = self._flaw.deeds
        told = f"{self._who(first)} waits on {self._line(0)}, and {self._who(second)} on {self._line(1)}"
        summary = f"the threads of one block meet at different barriers, on {self._line(0)} and {self._line(1)}."
        return summary, [phrases.sentence(told), "This run paired them up, which CUDA does not promise."]

    def _lock_order(self) -> tuple[str, list[str]]:
        steps = [
            phrases.sentence(
                f"{self._who(each)} takes {self._name(each.address)} on {self._line(at)} "
                f"while it holds {self._name(each.held)}"
            )
            for at, each in enumerate(self._flaw.deeds)
        ]
        lines = phrases.listed(list(dict.fromkeys(map(self._line, range(len(steps))))), most=3)
        risk = "Each could wait for the other for ever, unless something else keeps them apart."
        return f"locks are taken in opposite orders, on {lines}.", [*steps, risk]

    def _own_frames(self, deed: Deed) -> list[Frame]:
        frames = self._host.place_of(deed.call).frames[:8] if deed.call and self._host else deed.frames
        own = list(dict.fromkeys(frame for path, line in frames if (frame := self._catalogue.frame(path, line)).user))
        return own if deed.launch else own[:1]

    def _line(self, side: int) -> str:
        return self._catalogue.line(self._frames[side])

    def _who(self, deed: Deed) -> str:
        if not deed.launch or not deed.thread:
            return f"the host's {deed.call.call}" if deed.call and deed.call.call else "the host"
        thread, block = ([(each, each)] for each in (deed.thread.thread, deed.thread.block))
        who = phrases.numbered("thread", thread, deed.launch.block)
        who += f" of {phrases.numbered('block', block, deed.launch.grid)}"
        is_one_launch = len({each.launch for each in self._flaw.deeds}) == 1 and self._flaw.lack != "stream-order"
        return who if is_one_launch else f"{who} of {self._catalogue.name_of(deed.launch.kernel)}"

    def _name(self, address: int) -> str:
        deed = next(each for each in self._flaw.deeds[::-1] if each.launch)
        kernel = deed.launch and self._catalogue.by_symbol(deed.launch.kernel)
        if not deed.launch or not kernel or not kernel.is_understood:
            return f"the word at {address:#x}"
        arguments = Arguments.of(kernel, Memory(self._flaw.buffers, lambda *_: None), deed.launch)
        arguments.shared_offsets = self._flaw.shared_offsets
        return arguments.name_of(address, deed.size or 4)
