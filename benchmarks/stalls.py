"""How soon after its threads stop a hang shows a cause, proven or suspected, with no option given.

python benchmarks/stalls.py [--backend gpu] [NAME ...]

It runs the hanging programs of the corpus, and those whose hang cannot be proven.
"""

import argparse
import statistics
import time
from pathlib import Path

import tomli

from cudadbg._frontend.runs import run_files
from cudadbg._options import Options
from cudadbg._session.watcher import Watcher

PROGRAMS = Path(__file__).parents[1] / "tests" / "programs"
PATHS = {path.stem: path for path in PROGRAMS.glob("*/*.cu")}
PATIENCE_S = 30


class Told(Exception):
    pass


def measure(name, case, backend):
    """From the first look that saw the threads where they stay. The look before it came at most 0.25 s earlier."""
    take_snapshot, seen = Watcher.take_snapshot, {}

    def timed(watcher):
        take_snapshot(watcher)
        if watcher.trackers:
            progress = [(each.snapshot.residents.identity, each.moved_at) for each in watcher.trackers]
            if progress != seen.get("progress"):
                seen.update(progress=progress, at=time.monotonic())

    def on_status(status):
        if status.suspicion and status.suspicion.cause:
            raise Told

    Watcher.take_snapshot = timed
    options = Options(backend=backend, args=tuple(case.get("args", ())), stdin="", time_limit=PATIENCE_S)
    try:
        record = run_files([PATHS[name]], options, lambda *_: None, on_status)
        if record.verdict == "finished":
            return None, "finished"  # on a card, a hang that needs a race may not come
        how = "hung" if record.verdict == "hung" and record.cause else "no cause"
    except Told:
        how = "stalled"
    finally:
        Watcher.take_snapshot = take_snapshot
    return time.monotonic() - seen["at"], how


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--backend", choices=["cpu", "gpu"], default="cpu")
    options = parser.parse_args()
    times = []
    for path in sorted(PROGRAMS.glob("*/cases.toml")):
        for name, case in tomli.loads(path.read_text()).items():
            is_chosen = name in options.names if options.names else case.get("measured") or case.get("unprovable")
            can_run = not case.get("managed" if options.backend == "gpu" else "heavy") and "options" not in case
            if is_chosen and can_run and case["verdict"] == "hung":
                seconds, how = measure(name, case, options.backend)
                print(f"{name:28}{'' if seconds is None else f'{seconds:.2f} s':>8}  {how}", flush=True)
                times += [] if seconds is None else [seconds]
    print(f"{len(times)} programs: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


if __name__ == "__main__":
    main()
