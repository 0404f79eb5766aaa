from cudadbg._process.interrupts import deferred_interrupts

__all__ = ["deferred_interrupts"]
