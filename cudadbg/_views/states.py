"""How each thread state and role is shown. Every view pairs the colour with a glyph, a hatch or the name."""

from typing import NamedTuple

from cudadbg._report import roles
from cudadbg._report.model import Role, State, ThreadGroup


class Look(NamedTuple):
    label: str
    glyph: str
    colour: str
    hatch: str


# In order of interest: where a picture has room for one state, it shows the earliest.
LOOKS: dict[State, Look] = {
    "faulted": Look("faulted", "✕", "#d92d4a", "xxxx"),
    "spinning": Look("spinning", "↻", "#e8642c", "////"),
    "at-mbarrier": Look("at mbarrier", "▲", "#c257b8", "++"),
    "at-warp-sync": Look("at warp sync", "◆", "#8a6cf0", "---"),
    "parked": Look("parked", "‖", "#c99a06", "ooo"),
    "at-barrier": Look("at barrier", "▪", "#3b86e0", "|||"),
    "running": Look("running", "►", "#18a377", "\\\\\\"),
    "unknown": Look("unknown", "?", "#9a8f84", "**"),
    "exited": Look("exited", "✓", "#7d8b99", ".."),
    "not-started": Look("not started", "·", "#b4bbc4", ""),
}
ROLE_NAMES: dict[Role | None, str] = {
    "faulted": "faulted",
    "root": "root",
    "holder": "holder",
    "behind": "victim",
    None: "bystander",
}
HOLDER_COLOUR = "#0e8fa3"
_RANK = {state: rank for rank, state in enumerate(LOOKS)}


def is_live(state: State) -> bool:
    return state not in ("exited", "not-started")


def role_mark(group: ThreadGroup) -> str:
    """What to write beside its state. Bystanders are the rest, and get nothing."""
    return "" if group.role is None else ROLE_NAMES[group.role]


def is_outlined(group: ThreadGroup, groups: list[ThreadGroup]) -> bool:
    """Whether a map must tell this group from a root that is in the same state."""
    return group.role == "behind" and any(other.role == "root" and other.state == group.state for other in groups)


def by_interest(groups: list[ThreadGroup]) -> list[ThreadGroup]:
    """Those that the cause is about, then the other live threads by line, then those that are gone or yet to come."""

    def rank(group: ThreadGroup) -> tuple[int, int, bool, str, int, int]:
        absent = 0 if is_live(group.state) else _RANK[group.state]
        return roles.rank(group), absent, group.line is None, group.file or "", group.line or 0, _RANK[group.state]

    return sorted(groups, key=rank)
