"""Turns LLVM IR into code in this process, with a cache on disk."""

from __future__ import annotations

import ctypes
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from cudadbg._build import cache as disk
from cudadbg._cpu.dsl import compiler
from cudadbg._cpu.machine import matrices, mbarriers, sampling, scheduler
from cudadbg._cpu.tools import repeats, watchpoints
from cudadbg._cpu.tools.checks import listener
from cudadbg._cpu.tools.stepper import hooks

_NATIVE_MODULES = (
    matrices,
    mbarriers,
    sampling,
    scheduler,
    watchpoints,
    listener,
    hooks,
    repeats,
)  # importing them registers their functions


class Jit:
    def __init__(self) -> None:
        if _llvmlite_version() < (0, 45):
            llvm.initialize()
        if _llvmlite_version() < (0, 44):
            llvm.set_option("cudadbg", "-opaque-pointers")  # Numba never runs in this process
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self._cpu = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        self._target = self._new_target()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._new_target())
        self._loaded: set[str] = set()
        sources = sorted(Path(__file__).parents[1].rglob("*.py"))
        self._own_code = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
        self.load_routine("native", compiler.translate)

    def _new_target(self) -> llvm.TargetMachine:
        target = llvm.Target.from_triple(llvm.get_process_triple())
        return target.create_target_machine(*self._cpu, opt=2, jit=True)

    def load(self, source: str) -> None:
        """Makes the module's functions available."""
        self._load(hashlib.sha256(source.encode()).hexdigest(), lambda: self._compile(source, optimise=False))

    def load_routine(self, name: str, source: Callable[[], str]) -> None:
        """For code that is the same for every kernel, and so worth optimising."""
        self._load(name, lambda: self._compile(source(), optimise=True))

    def _load(self, name: str, build: Callable[[], bytes]) -> None:
        if name in self._loaded:
            return
        key = disk.make_key("cpu code", llvmlite.__version__, self._cpu, self._own_code, name)
        code = disk.load(key, bytes)
        if code is None:
            code = build()
            disk.store(key, code)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._loaded.add(name)

    def function(self, native: Callable[..., object]) -> Callable[..., int]:
        """A native function that takes and returns integers, for Python to call."""
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * native.__code__.co_argcount)
        return signature(self.address(compiler.PREFIX + native.__name__))

    def address(self, name: str) -> int:
        self._engine.finalize_object()
        return int(self._engine.get_function_address(name))

    def _compile(self, source: str, optimise: bool) -> bytes:
        with _new_context() as context, llvm.parse_assembly(source, context) as module:
            module.triple, module.data_layout = self._target.triple, str(self._target.target_data)
            module.verify()
            if optimise and _llvmlite_version() < (0, 44):  # LLVM 14, whose full pipeline aborts on `ptr`
                manager = llvm.create_module_pass_manager()
                manager.add_function_inlining_pass(225)
                manager.add_sroa_pass()
                manager.add_cfg_simplification_pass()
                manager.run(module)
            elif optimise:
                passes = llvm.create_pass_builder(self._target, llvm.create_pipeline_tuning_options(speed_level=2))
                passes.getModulePassManager().run(module, passes)
            return bytes(self._target.emit_object(module))


def _llvmlite_version() -> tuple[int, ...]:
    return tuple(int(part) for part in llvmlite.__version__.split(".")[:2])


def _new_context() -> llvm.ContextRef:
    if _llvmlite_version() == (0, 44):
        # There, `create_context` reads `ptr` only if the environment says so, which would change Numba too.
        return llvm.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))
    return llvm.create_context()


@cache
def jit() -> Jit:
    return Jit()
