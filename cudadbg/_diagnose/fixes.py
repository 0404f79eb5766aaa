"""The advice that does not depend on the details of a case."""

BARRIER = "let every thread that the barrier counts reach it: move it out of the branch, or count only those that come."
WARP_MASK = (
    "let every lane in the mask make the call, or take the mask from __ballot_sync() on the branch's condition, "
    "just before the branch."
)
LOCK_IN_WARP = (
    "let one thread of each block take the lock, or release it inside the retry loop. "
    "On Volta or later, use cuda::binary_semaphore."
)
SIGNAL_IN_WARP = "put the waiting thread and the signalling thread in different warps, or run on Volta or later."
RELEASE = "release the lock on every path out of the critical section, early returns included."
PARITY = (
    "check that some thread arrives, and the parity of this wait: it flips with each use of a stage, "
    "and starts inverted for a producer."
)
