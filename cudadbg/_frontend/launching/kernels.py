"""The objects that stand for kernels in Python."""

from __future__ import annotations

import keyword
import math
import operator
from collections import Counter
from collections.abc import Sequence
from typing import Any

from cudadbg._card import MAX_BLOCK, MAX_GRID, MAX_THREADS
from cudadbg._errors import UsageError
from cudadbg._frontend.launching.launch import launch
from cudadbg._frontend.launching.library import Library
from cudadbg._frontend.launching.signature import Signature
from cudadbg._frontend.launching.templates import spell
from cudadbg._frontend.options import checked_timeout
from cudadbg._frontend.outcome import one_interrupt
from cudadbg._target.worker import Dim3, Launch

Size = int | Sequence[int]

_MOST = {"grid": MAX_GRID, "block": MAX_BLOCK, "cluster": (16, 16, 16)}


class Kernel:
    """A CUDA kernel, with all its overloads.

    Launch it with `kernel[grid, block](x, n)` or, as in CuPy, `kernel(grid, block, (x, n))`. Both take `shared_mem`,
    `cluster`, `cooperative` and `timeout`, and return once the results are in the arrays. A template's arguments follow
    from the arrays' types, or come first: `kernel["float, 256"][grid, block](x, n)`.
    """

    def __init__(self, library: Library, name: str, instance: Signature | None = None) -> None:
        self._library = library
        self._name = name
        self._instance = instance

    def __repr__(self) -> str:
        signatures = [self._instance] if self._instance else self._library.signatures[self._name]
        return f"<kernel {'; '.join(map(str, signatures)) or f'template {self._name}'}>"

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        is_configuration = len(parts) in (2, 3) and all(map(_could_be_size, parts))
        if self._name in self._library.templates and self._instance is None and not is_configuration:
            with one_interrupt():
                return Kernel(self._library, self._name, self._library.instance(self._name, [*map(spell, parts)]))
        if len(parts) not in (2, 3):
            raise UsageError(f"Write {self._name}[grid, block](...) or {self._name}[grid, block, shared_mem](...).")
        return _Configured(self, *parts)

    def __call__(
        self,
        grid: Size | None = None,
        block: Size | None = None,
        args: Sequence[object] | None = None,
        *surplus: object,
        shared_mem: int = 0,
        cluster: Size | None = None,
        cooperative: bool = False,
        timeout: float | None = None,
        **unknown: object,
    ) -> None:
        """Raises HangError if the launch hangs or passes `timeout`, and FaultError if it dies."""
        __tracebackhide__ = True
        name = self._name
        if surplus or not isinstance(args, tuple | list):
            raise UsageError(f"Launch it as {name}[grid, block](x, ...) or {name}(grid, block, (x, ...)).")
        if unknown:
            raise UsageError(
                f"{name} has no option {next(iter(unknown))!r}. Its arguments go by position, "
                "and the options are shared_mem, cluster, cooperative and timeout."
            )
        blocks, threads = _dim3(name, "grid", grid), _dim3(name, "block", block)
        if math.prod(threads) > MAX_THREADS:
            raise UsageError(f"{name}: a block has at most {MAX_THREADS:,} threads, not {math.prod(threads):,}.")
        group = None if cluster is None else _dim3(name, "cluster", cluster)
        if group and any(total % part for total, part in zip(blocks, group, strict=True)):
            raise UsageError(f"{name}: the grid {blocks} is not a whole number of clusters of {group}.")
        if not hasattr(shared_mem, "__index__") or not 0 <= shared_mem < 2**31:
            raise UsageError(f"{name}: shared_mem must be a number of bytes, not {shared_mem!r}.")
        if self._instance:
            signature, binding = self._instance, self._instance.bind(args)
        else:
            signature, binding = self._library.resolve(name, args)
        shape = Launch(
            signature.info.symbol, blocks, threads, group, int(shared_mem), bool(cooperative), binding.parameters
        )
        launch(self._library, signature, binding, shape, checked_timeout(timeout))


class _Configured:
    """A kernel with its grid and block. Call it with the kernel's arguments."""

    def __init__(self, kernel: Kernel, grid: Size, block: Size, shared_mem: int = 0) -> None:
        self._kernel = kernel
        self._grid, self._block, self._shared_mem = grid, block, shared_mem

    def __repr__(self) -> str:
        return f"<{self._kernel._name}[{self._grid}, {self._block}]: call it with the kernel's arguments>"

    def __getitem__(self, key: object) -> None:
        raise UsageError(f'Give several numbers to a template as text: {self._kernel._name}["16, 4"][grid, block].')

    def __call__(self, *args: object, **options: Any) -> None:
        __tracebackhide__ = True
        if clash := options.keys() & {"grid", "block", "args"}:
            raise UsageError(f"{self._kernel._name} has no option {clash.pop()!r} here. Its arguments go by position.")
        self._kernel(self._grid, self._block, args, **{"shared_mem": self._shared_mem, **options})


class Kernels:
    """The kernels of one source, as attributes. A C++ namespace is another of these."""

    @classmethod
    def _of(cls, library: Library) -> Kernels:
        top = cls()
        last_parts = Counter(name.rpartition("::")[2] for name in library.signatures)
        for name in library.signatures:
            *namespaces, own = (part + "_" * keyword.iskeyword(part) for part in name.split("::"))
            scope = top
            for namespace in namespaces:
                scope = vars(scope).setdefault(namespace, cls())
            vars(scope)[own] = Kernel(library, name)
            if last_parts[name.rpartition("::")[2]] == 1:
                vars(top).setdefault(own, vars(scope)[own])
        return top

    def __repr__(self) -> str:
        return f"<kernels {', '.join(vars(self))}>"

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"There is no kernel {name!r}. The kernels are: {', '.join(vars(self))}.")


def _could_be_size(part: object) -> bool:
    return not isinstance(part, type) and (isinstance(part, tuple | list | float) or hasattr(part, "__index__"))


def _dim3(kernel: str, what: str, size: Any) -> Dim3:
    try:
        numbers = [operator.index(number) for number in (size if hasattr(size, "__len__") else [size])]
    except TypeError:
        numbers = []
    if not 1 <= len(numbers) <= 3:
        raise UsageError(f"{kernel}: {what} must be an integer, or up to three of them, not {size!r}.")
    x, y, z = (*numbers, 1, 1)[:3]
    for axis, number, most in zip("xyz", (x, y, z), _MOST[what], strict=True):
        if not 1 <= number <= most:
            raise UsageError(f"{kernel}: {what}.{axis} must be from 1 to {most:,}, not {number:,}.")
    return x, y, z
