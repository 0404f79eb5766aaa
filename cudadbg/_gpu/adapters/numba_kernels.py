"""Compiles Numba's kernels with line info, past Numba's cache, and hands it the probed cubin."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

from cudadbg._artifacts import Parameter, SourceFile
from cudadbg._gpu.adapters import hooks
from cudadbg._gpu.announcements import announce_module, announce_note
from cudadbg._gpu.prober import Prober, name_parameters, or_plain, read_file

_DISPATCHER = "numba.cuda.dispatcher"
_DRIVER = "numba.cuda.cudadrv.driver"


def install(prober: Prober) -> None:
    hooks.find(f"{_DISPATCHER}:CUDADispatcher.__init__", "targetoptions")
    hooks.find("numba.cuda.codegen:CUDACodeLibrary.get_asm_str")

    def bind(original: Callable[..., None], kernel: Any) -> None:
        with or_plain(kernel.py_func.__name__):
            if not kernel.library._cubin_cache:
                _probe(prober, kernel)
        original(kernel)

    hooks.wrap(
        {
            f"{_DISPATCHER}:CUDADispatcher.__init__": _with_lines,
            f"{_DISPATCHER}:CUDADispatcher.enable_caching": lambda original, dispatcher: None,
            f"{_DISPATCHER}:_Kernel.bind": bind,
        }
    )


def _with_lines(original: Callable[..., None], dispatcher: Any, *args: Any, **named: Any) -> None:
    original(dispatcher, *args, **named)
    dispatcher.targetoptions["lineinfo"] = not dispatcher.targetoptions.get("debug")  # which has lines of its own
    dispatcher.targetoptions["lto"] = False  # it makes no PTX, and cannot link CUDA C++ to code with lines


def _probe(prober: Prober, kernel: Any) -> None:
    object_code = hooks.find(f"{_DRIVER}:ObjectCode")  # cuda-core has moved it
    library, name = kernel.library, kernel.py_func.__name__
    target = library._ensure_cc(None)
    # Older versions, such as 0.22, make one text even with debug info.
    texts = library.get_asm_strs(target) if hasattr(library, "get_asm_strs") else [library.get_asm_str(target)]
    needs_linker = len(texts) > 1 or bool(library._linking_files or library.needs_cudadevrt)
    flags = [f"-maxrregcount={library._max_registers}"] if library._max_registers else []
    built, first_site = [], 0
    for ptx in texts:
        built.append(prober.probe(ptx, "numba", _find_source, flags + ["-c"] * needs_linker, first_site=first_site))
        first_site += built[-1][0].site_count
    if needs_linker:
        try:
            cubin = _link(library, target, [object_code.from_cubin(cubin) for _, cubin in built])
        except Exception:  # a cubin limits its registers, and a function that it calls may need more
            cubin = _link(library, target, [object_code.from_ptx(module.ptx.encode()) for module, _ in built])
        announce_note(f"{name} calls code that is linked in. A hang there cannot be proven: use --timeout.")
    else:
        cubin = object_code.from_cubin(built[0][1])
    library._cubin_cache[target] = cubin
    arguments = zip(inspect.signature(kernel.py_func).parameters, kernel.argument_types, strict=False)
    for module, _ in built:
        if info := module.kernels.get(kernel.entry_name):
            info.name = name
            name_parameters(info, [each for argument in arguments for each in _parameters(*argument)])
        announce_module(module)


def _link(library: Any, target: Any, parts: list[Any]) -> Any:
    linker = hooks.find(f"{_DRIVER}:_Linker")(library._max_registers, cc=target, lto=False)
    linker._object_codes += parts
    for file in library._linking_files:
        linker.add_file_guess_ext(file)
    if library.needs_cudadevrt:
        linker.add_file_guess_ext(hooks.find("numba.cuda.cudadrv.libs:get_cudalib")("cudadevrt", static=True))
    return linker.complete()


def _find_source(path: str) -> SourceFile | None:
    return None if re.search(r"-packages/numba(?:_cuda)?/", path) else read_file(path)


def _parameters(name: str, type_: Any) -> Iterator[Parameter]:
    """As Numba passes each kind of argument."""
    if hasattr(type_, "ndim") and hasattr(type_, "layout"):
        yield from (Parameter(f"{name}.{field}", "intp", 8) for field in ("meminfo", "parent", "size", "itemsize"))
        yield Parameter(name, str(type_), 8, _element(type_.dtype), is_pointer=True)
        for field in ("shape", "strides"):
            yield from (Parameter(f"{name}.{field}[{axis}]", "intp", 8, "int64") for axis in range(type_.ndim))
    elif hasattr(type_, "types"):
        for index, each in enumerate(type_.types):
            yield from _parameters(f"{name}[{index}]", each)
    elif hasattr(type_, "underlying_float"):
        for part in ("real", "imag"):
            yield from _parameters(f"{name}.{part}", type_.underlying_float)
    else:
        yield Parameter(name, str(type_), 0, _element(type_))


def _element(type_: Any) -> str | None:
    return str(type_) if re.fullmatch(r"bool|(?:u?int|float|complex)\d+", str(type_)) else None
