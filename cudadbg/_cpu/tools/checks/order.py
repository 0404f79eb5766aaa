"""What happens before what, by PTX's memory model.

A barrier or warp sync that everyone takes part in only sets a time. Anything else adds nodes to a graph, which is
searched backwards from a thread's node, no further than the time of the access in question. So a lock that passes
through a million threads costs a node for each, where vector clocks would cost a vector. An edge that lacks its fence
is kept and marked, which lets a race say what is missing.
"""

from __future__ import annotations

from cudadbg._cpu.dsl.language import lanes, native
from cudadbg._cpu.machine.records import Event, Scope
from cudadbg._cpu.tools.checks.state import (
    LAUNCH_SHIFT,
    RIVALS,
    STACK_ITEMS,
    THREAD_BITS,
    Checks,
    Lack,
    Link,
    Node,
    Team,
    run_of,
)

NO_FENCE = -1
MOST_VISITS = 20_000


@native
def first_of(event: Event) -> int:
    return event.launch << LAUNCH_SHIFT | event.block << THREAD_BITS | 32 * event.warp


@native
def add_node(checks: Checks, kind: int, first: int, second: int) -> Node:
    if checks.node_count < checks.node_room:
        checks.node_count += 1
    else:
        checks.is_full = 1
    node = checks.nodes[checks.node_count]
    node.time, node.kind, node.first, node.second, node.seen = checks.time, kind, first, second, 0
    return node


@native
def merge(checks: Checks, first: int, second: int) -> int:
    if not second or first == second or checks.nodes[first].first == second or checks.nodes[first].second == second:
        return first
    if not first or checks.nodes[second].first == first:
        return second
    add_node(checks, Link.MERGE, first, second)
    return checks.node_count


@native
def merge_heads(checks: Checks, team: Team, mask: int, into: int) -> int:
    last = 0
    for lane in lanes(mask):
        if team.heads[lane] != last:
            last = team.heads[lane]
            into = merge(checks, into, last)
    return into


@native
def past_of(checks: Checks, event: Event, mask: int, kind: int, scope: int) -> int:
    """A node for all that these lanes have done, and know to have happened."""
    team = checks.teams[event.slot]
    node = add_node(checks, kind, merge_heads(checks, team, mask, 0), 0)
    node.scope, node.warp, node.mask = scope, first_of(event), mask
    node.warp_time, node.block_time = team.time, checks.teams[event.block_slot].block_time
    return checks.node_count


@native
def acquire(checks: Checks, event: Event, lane: int, source: int, scope: int) -> None:
    node = add_node(checks, Link.ACQUIRE, checks.teams[event.slot].heads[lane], source)
    node.scope, node.warp = scope, first_of(event)
    checks.teams[event.slot].heads[lane] = checks.node_count


@native
def fence(checks: Checks, event: Event, scope: int) -> None:
    team = checks.teams[event.slot]
    for lane in lanes(event.mask):
        if team.pending[lane]:
            acquire(checks, event, lane, team.pending[lane], scope)
        if checks.teams[event.block_slot].block_pending:
            acquire(checks, event, lane, checks.teams[event.block_slot].block_pending, scope)
        if scope >= Scope.GPU:
            team.pending[lane] = 0
        released = past_of(checks, event, 1 << lane, Link.RELEASE, scope)
        # A narrow fence does not take back what a wider one released.
        team.fenced[lane] = released if scope >= Scope.GPU else merge(checks, released, team.fenced[lane])
        team.fenced_at[lane] = checks.time


@native
def covers(node: Node, thread: int, time: int) -> int:
    if node.warp >> THREAD_BITS != thread >> THREAD_BITS:
        return 0
    if time <= node.block_time:
        return 1
    return node.warp >> 5 == thread >> 5 and (time <= node.warp_time or node.mask >> (thread & 31) & 1)


@native
def edge_lack(checks: Checks, release: Node, acquirer: Node) -> int:
    if release.scope == NO_FENCE:
        return Lack.RELEASE_FENCE
    if acquirer.scope == NO_FENCE:
        return Lack.ACQUIRE_FENCE
    needed = Scope.CLUSTER if run_of(checks, release.warp).has_clusters else Scope.GPU
    is_near = release.warp >> THREAD_BITS == acquirer.warp >> THREAD_BITS
    return Lack.NOTHING if is_near or min(release.scope, acquirer.scope) >= needed else Lack.SCOPE


@native
def search(checks: Checks, start: int, thread: int, time: int) -> int:
    """The least that any path lacks, from that access to this node. An item is a node, its acquirer and its lack."""
    stack, depth, visits, best = checks.stack, 1, 0, Lack.SYNC + 0  # a plain int
    stack[0] = start << 32
    checks.searches += 8
    while depth and best:
        depth -= 1
        node, acquirer, lack = checks.nodes[stack[depth] >> 32], stack[depth] >> 3 & 0x1FFFFFFF, stack[depth] & 7
        if node.time < time:
            continue
        if node.kind == Link.RELEASE and acquirer:
            lack, acquirer = max(lack, edge_lack(checks, node, checks.nodes[acquirer])), 0
        mark = (checks.searches + 7 - lack) << 29 | acquirer
        if lack >= best or (node.seen >> 29 >= mark >> 29 and node.seen & 0x1FFFFFFF == acquirer):
            continue
        node.seen = mark
        visits += 1
        if visits > MOST_VISITS or depth + 2 >= STACK_ITEMS:
            checks.undecided += 1
            return Lack.NOTHING
        if (node.kind == Link.THREADS or node.kind == Link.RELEASE) and covers(node, thread, time):
            best = lack
        elif node.kind == Link.ACQUIRE:
            stack[depth + 1] = node.second << 32 | stack[depth] >> 32 << 3 | lack
            stack[depth] = node.first << 32 | lack
            depth += 2
        else:
            stack[depth], stack[depth + 1] = (
                node.first << 32 | acquirer << 3 | lack,
                node.second << 32 | acquirer << 3 | lack,
            )
            depth += 2
    return best


@native
def are_rivals(checks: Checks, one: int, other: int) -> int:
    first, second, found = run_of(checks, one), run_of(checks, other), 0
    if not first.rivals[0] and not second.rivals[0]:
        return 0
    for index in range(RIVALS):
        found |= (first.rivals[index] == other >> LAUNCH_SHIFT) | (second.rivals[index] == one >> LAUNCH_SHIFT)
    return found and not first.has_handshake and not second.has_handshake


@native
def is_plainly_before(checks: Checks, event: Event, own: int, thread: int, time: int) -> int:
    if thread >> THREAD_BITS == own >> THREAD_BITS:
        is_beside = thread >> 5 == own >> 5 and time <= checks.teams[event.slot].time
        return thread == own or is_beside or time <= checks.teams[event.block_slot].block_time
    return thread >> LAUNCH_SHIFT != own >> LAUNCH_SHIFT and not are_rivals(checks, own, thread)
