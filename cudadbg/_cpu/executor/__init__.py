"""Runs PTX on the CPU, as a card with a limited number of resident blocks would."""

from cudadbg._cpu.executor.executor import CLOCK_KHZ, Executor
from cudadbg._cpu.executor.launches import RunningLaunch
from cudadbg._cpu.executor.modules import Kernel, LoadedModule
from cudadbg._cpu.executor.textures import Texture

__all__ = ["CLOCK_KHZ", "Executor", "Kernel", "LoadedModule", "RunningLaunch", "Texture"]
