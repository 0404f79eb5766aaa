"""Turns LLVM IR into code in this process, with a cache on disk."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from cudadbg._build.cache import cache_root
from cudadbg._device.cpu.executor.native import compiler, mbarriers, sampling, scheduler

_NATIVE_MODULES = (mbarriers, sampling, scheduler)  # importing them registers their functions, and all that they use


class Jit:
    def __init__(self) -> None:
        if _llvmlite_version() < (0, 45):
            llvm.initialize()
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self._cpu = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        self._target = self._new_target()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._new_target())
        self._loaded: set[str] = set()
        self._folder = cache_root() / "cpu-code"
        sources = sorted(Path(compiler.__file__).parent.glob("*.py"))
        self.load("".join(path.read_text() for path in sources), compiler.translate, optimise=True)

    def _new_target(self) -> llvm.TargetMachine:
        target = llvm.Target.from_triple(llvm.get_process_triple())
        return target.create_target_machine(*self._cpu, opt=2, jit=True)

    def load(self, key: str, source: Callable[[], str], *, optimise: bool = False) -> None:
        """Makes the module's functions available. `key` must determine the source."""
        digest = hashlib.sha256(repr((llvmlite.__version__, self._cpu, key)).encode()).hexdigest()[:40]
        if digest in self._loaded:
            return
        path = self._folder / digest
        code = _read_checked(path)
        if code is None:
            code = self._compile(source(), optimise)
            _write_checked(path, code)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._loaded.add(digest)

    def address(self, name: str) -> int:
        self._engine.finalize_object()
        return int(self._engine.get_function_address(name))

    def _compile(self, source: str, optimise: bool) -> bytes:
        with _new_context() as context, llvm.parse_assembly(source, context) as module:
            module.triple, module.data_layout = self._target.triple, str(self._target.target_data)
            module.verify()
            if optimise:
                passes = llvm.create_pass_builder(self._target, llvm.create_pipeline_tuning_options(speed_level=2))
                passes.getModulePassManager().run(module, passes)
            return bytes(self._target.emit_object(module))


def _llvmlite_version() -> tuple[int, ...]:
    return tuple(int(part) for part in llvmlite.__version__.split(".")[:2])


def _new_context() -> llvm.ContextRef:
    if _llvmlite_version() < (0, 45):
        # There, `create_context` reads `ptr` only if the environment says so, which would change Numba too.
        return llvm.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))
    return llvm.create_context()


def _read_checked(path: Path) -> bytes | None:
    """LLVM aborts the process on a damaged object file."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    return data[32:] if hashlib.sha256(data[32:]).digest() == data[:32] else None


def _write_checked(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):  # the cache only saves time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
        os.replace(file.name, path)


@cache
def jit() -> Jit:
    return Jit()
