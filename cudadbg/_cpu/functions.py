"""A kernel on a card: how many of its blocks fit, and which launches the card accepts."""

from __future__ import annotations

import ctypes
from math import prod
from typing import TYPE_CHECKING

from cudadbg._artifacts import KernelInfo
from cudadbg._card import MAX_BLOCK, MAX_GRID, MAX_THREADS, Card, blocks_per_sm
from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._target.worker import Dim3, Launch

if TYPE_CHECKING:
    from cudadbg._cpu.executor import Kernel

DEFAULT_SHARED = 48 << 10
_USUAL_REGISTERS = 32


class Function:
    def __init__(self, card: Card, kernel: Kernel, symbol: str, info: KernelInfo | None) -> None:
        self.card, self.kernel, self.symbol = card, kernel, symbol
        self.c_symbol = ctypes.create_string_buffer(symbol.encode())
        self.name = (info and info.name) or symbol
        # The plain build's figures, so that probes do not change what fits.
        self.registers = (info and info.plain_registers) or _USUAL_REGISTERS
        self.static_shared = info.static_shared if info and info.plain_registers else kernel.static_shared
        self.barriers = info.barriers if info else 0
        self.max_dynamic_shared = max(0, DEFAULT_SHARED - self.static_shared)
        self.carveout = -1
        self.large_clusters = False
        self.cluster = _dim3(kernel.directives.get("reqnctapercluster"))
        self._block = _dim3(kernel.directives.get("reqntid"))
        self._bound = prod(self._block or kernel.directives.get("maxntid") or (MAX_THREADS,))
        self._accepted: tuple[object, ...] = ()

    @property
    def max_threads(self) -> int:
        sizes = range(MAX_THREADS, 0, -32)
        return min(self._bound, next(size for size in sizes if blocks_per_sm(self.card, size, self.registers, 0, 0)))

    @property
    def max_cluster(self) -> int:
        if self.card.capability < 90:
            return 1
        return 16 if self.large_clusters else 8

    def blocks_per_sm(self, threads: int, dynamic_shared: int) -> int:
        if threads > MAX_THREADS or dynamic_shared > self.max_dynamic_shared:
            return 0
        return blocks_per_sm(self.card, threads, self.registers, self.static_shared + dynamic_shared, self.barriers)

    def allow_dynamic_shared(self, size: int) -> None:
        most = self.card.shared_per_block - self.static_shared
        if not 0 <= size <= most:
            raise CudaFailure(
                Code.InvalidValue,
                f"{size:,} bytes of dynamic shared memory were asked for; the {self.card.name} has {most:,} to give",
            )
        self.max_dynamic_shared = size

    def check(self, launch: Launch) -> None:
        """Raises CudaFailure if a GPU would refuse this launch."""
        shape = (launch.grid, launch.block, launch.cluster, launch.shared_bytes, launch.cooperative)
        if (key := (shape, self.max_dynamic_shared, self.large_clusters, self.cluster)) == self._accepted:
            return
        self._check_sizes(launch)
        self._check_cluster(launch)
        threads = prod(launch.block)
        fit = self.blocks_per_sm(threads, launch.shared_bytes) * self.card.sms
        if not fit:
            raise CudaFailure(
                Code.LaunchOutOfResources,
                f"at {self.registers} registers each, a block can have {self.max_threads:,} threads, not {threads:,}",
            )
        if launch.cooperative and prod(launch.grid) > fit:
            raise CudaFailure(
                Code.CooperativeLaunchTooLarge,
                f"a cooperative grid must fit at once, and only {fit:,} of its {prod(launch.grid):,} blocks do",
            )
        self._accepted = key

    def _check_sizes(self, launch: Launch) -> None:
        threads = prod(launch.block)
        if threads > MAX_THREADS:
            raise CudaFailure(
                Code.InvalidConfiguration, f"a block can have at most {MAX_THREADS:,} threads, not {threads:,}"
            )
        for name, sizes, limits in (("grid", launch.grid, MAX_GRID), ("block", launch.block, MAX_BLOCK)):
            for axis, size, limit in zip("xyz", sizes, limits, strict=True):
                if not 1 <= size <= limit:
                    raise CudaFailure(
                        Code.InvalidConfiguration, f"{name}Dim.{axis} must be from 1 to {limit:,}, not {size:,}"
                    )
        if threads > self._bound:
            raise CudaFailure(
                Code.InvalidValue, f"its launch bounds allow {self._bound:,} threads a block, not {threads:,}"
            )
        if self._block not in (None, launch.block):
            raise CudaFailure(Code.InvalidValue, f"it requires blocks of {self._block}, not {launch.block}")
        if launch.shared_bytes > self.max_dynamic_shared:
            raise CudaFailure(
                Code.InvalidValue,
                f"it may have {self.max_dynamic_shared:,} bytes of dynamic shared memory, not {launch.shared_bytes:,} "
                "(cudaFuncSetAttribute can raise the limit)",
            )

    def _check_cluster(self, launch: Launch) -> None:
        cluster = launch.cluster or self.cluster
        if cluster is None:
            if "explicitcluster" in self.kernel.directives:
                raise CudaFailure(Code.InvalidClusterSize, "it must be launched with a cluster size")
        elif self.cluster not in (None, cluster):
            raise CudaFailure(Code.InvalidClusterSize, f"it requires clusters of {self.cluster}, not {cluster}")
        elif not 1 <= prod(cluster) <= self.max_cluster:
            raise CudaFailure(
                Code.InvalidClusterSize,
                f"a cluster on the {self.card.name} can have 1 to {self.max_cluster} blocks, not {prod(cluster)}",
            )
        elif any(blocks % size for blocks, size in zip(launch.grid, cluster, strict=True)):
            raise CudaFailure(
                Code.InvalidClusterSize, f"the grid {launch.grid} is not a multiple of the cluster {cluster}"
            )


def _dim3(sizes: tuple[int, ...] | None) -> Dim3 | None:
    if not sizes:
        return None
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z
