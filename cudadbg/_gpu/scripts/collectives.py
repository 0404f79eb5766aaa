"""Runs inside a watched Python process, and saves its rank and what PyTorch's flight recorder holds.

It is given `folder`. It must import nothing of the program's, and leave no trace.
"""

import _thread
import contextlib
import json
import os
import pickle
import sys
from collections.abc import Iterator
from typing import Any

_KEPT = ("record_id", "process_group", "collective_seq_id", "profiling_name", "state", "is_p2p", "retired", "frames")


@contextlib.contextmanager
def without_lazy_imports(names: dict[str, Any]) -> Iterator[None]:
    """To name a frame PyTorch asks whether it has `_inductor`, and so imports that, which takes seconds."""
    own, lazy = _thread.get_ident(), names["__getattr__"]

    def only_for_others(name: str) -> Any:
        if _thread.get_ident() == own:
            raise AttributeError(name)
        return lazy(name)

    names["__getattr__"] = only_for_others
    try:
        yield
    finally:
        names["__getattr__"] = lazy


def answers() -> Iterator[dict[str, Any]]:
    """Each is fuller than the last, and likelier to fail or to be late."""
    torch = sys.modules["torch"]
    found = {"rank": sys.modules["torch.distributed"].get_rank()}
    yield found
    for with_frames in (False, True):
        with without_lazy_imports(vars(torch)):
            trace = pickle.loads(torch._C._distributed_c10d._dump_nccl_trace(includeStackTraces=with_frames))
        found["groups"] = {name: each["ranks"] for name, each in trace["pg_config"].items()}
        found["entries"] = [{key: each[key] for key in _KEPT if key in each} for each in trace["entries"]]
        for each in found["entries"]:
            each["frames"] = [] if each["retired"] else each.get("frames", [])
        yield found


with contextlib.suppress(Exception):
    path = f"{globals()['folder']}/collectives.{os.getpid()}"
    for answer in answers():
        with open(f"{path}.new", "w") as file:
            json.dump(answer, file)
        os.replace(f"{path}.new", path)
