"""A card stops a launch only some time after an assertion fails, and prints a line for each thread that has by then."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from cudadbg._cpu.executor.jit import jit
from cudadbg._cpu.executor.services import Services
from cudadbg._cpu.machine.records import Machine, Trouble
from cudadbg._cpu.machine.scheduler import run_machine
from cudadbg._target.worker import Fault

_GRACE_NS = 20_000_000  # on the device's clock
_MOST_THREADS = 1024


def with_other_assertions(machine: Machine, services: Services, describe: Callable[[], Fault]) -> Fault:
    """Runs the other warps for a moment. One that fails stays where it is. `describe` tells of the latest trouble."""
    first = machine.trouble_warp, machine.trouble_lane, machine.trouble_site, machine.trouble_frame
    grace = 0 if machine.stepper else _GRACE_NS  # a debugger's stop is at the first
    deadline, listener, machine.listener = machine.clock + grace, machine.listener, 0
    faults: list[Fault] = []
    while True:
        for machine.trouble_lane, message in services.assertions:
            faults.append(replace(describe(), message=message))
        services.assertions.clear()
        if machine.clock >= deadline or len(faults) >= _MOST_THREADS:
            break
        clock, machine.trouble = machine.clock, 0
        is_stalled = jit().function(run_machine)(machine.address, deadline - clock)
        if not services.assertions and (is_stalled or machine.trouble or machine.clock == clock):
            break
    machine.trouble_warp, machine.trouble_lane, machine.trouble_site, machine.trouble_frame = first
    machine.trouble, machine.listener = Trouble.RAISED, listener
    return replace(faults[0], others=tuple(faults[1:]))
