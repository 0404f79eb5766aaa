"""A helper process cleans up when its lifeline closes, as it does when this process dies."""

from __future__ import annotations

import os
import socket
import weakref

# A fork of this process must not hold one open.
_lifelines: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _drop_lifelines() -> None:
    for lifeline in list(_lifelines):
        lifeline.close()


os.register_at_fork(after_in_child=_drop_lifelines)


def new_lifeline() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    ours.setblocking(True)  # whatever `socket.setdefaulttimeout` says
    theirs.setblocking(True)
    _lifelines.add(ours)
    return ours, theirs
