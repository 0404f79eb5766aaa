"""The advice that several diagnoses share, or that depends on the kernel's language."""

BARRIER = "let every thread that the barrier counts reach it: move it out of the branch, or count only those that come."
WARP_MASK = (
    "let every lane in the mask make the call, or take the mask from __ballot_sync() on the branch's condition, "
    "just before the branch."
)
COLLECTIVE = (
    "let every thread of the group make the call. Give those with no data a neutral value, such as 0 for a sum."
)
LOCK_IN_WARP = (
    "let one thread of each block take the lock, or release it inside the retry loop, "
    "though the compiler may undo that. On Volta or later, use cuda::binary_semaphore."
)
SIGNAL_IN_WARP = "put the waiting thread and the signalling thread in different warps, or run on Volta or later."
RELEASE = "release the lock on every path out of the critical section, early returns included."
PARITY = (
    "check that some thread arrives, and the parity of this wait: it flips with each use of a stage, "
    "and starts inverted for a producer."
)
_COOPERATIVELY = {
    "cuda": "cooperatively and use grid.sync()",
    "triton": "with launch_cooperative_grid=True",
    "numba": "and use cuda.cg.this_grid().sync()",
}


def smaller_grid(language: str, most: str, noun: str) -> str:
    return (
        f"launch at most {most} {_COOPERATIVELY[language]}, or split the kernel in two. "
        f"Where {noun}s only wait for earlier ones, number them with an atomic counter as they start."
    )


def fresh_read(language: str, name: str) -> str:
    return {
        "cuda": f"read {name} through cuda::atomic or cuda::atomic_ref, or at least make it volatile.",
        "triton": f"read {name} with an atomic, or with tl.load(..., volatile=True).",
        "numba": f"read {name} with an atomic, such as cuda.atomic.add(..., 0).",
    }[language]
