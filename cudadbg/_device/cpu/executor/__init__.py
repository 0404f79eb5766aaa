"""Runs PTX on the CPU, as a card with a limited number of resident blocks would."""

from cudadbg._device.cpu.executor.executor import CLOCK_KHZ, Executor
from cudadbg._device.cpu.executor.launches import RunningLaunch
from cudadbg._device.cpu.executor.modules import Kernel, LoadedModule
from cudadbg._device.cpu.executor.textures import Texture

__all__ = ["CLOCK_KHZ", "Executor", "Kernel", "LoadedModule", "RunningLaunch", "Texture"]
