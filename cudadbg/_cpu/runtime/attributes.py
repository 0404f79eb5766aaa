"""What `cudaDeviceGetAttribute` answers for a card."""

from __future__ import annotations

import functools

from cudadbg._card import MAX_BLOCK, MAX_GRID, MAX_THREADS, Card
from cudadbg._cpu.cards import model_of
from cudadbg._cpu.executor import CLOCK_KHZ
from cudadbg._cpu.functions import DEFAULT_SHARED


@functools.cache
def device_attributes(card: Card) -> dict[int, int]:
    """By `cudaDeviceAttr`. What the CPU device lacks, such as cubemaps, IPC and a PCI address, reads as zero."""
    return dict.fromkeys(range(1, 148), 0) | {number: value for number, _, value in attribute_rows(card)}


def attribute_rows(card: Card) -> list[tuple[int, str, int]]:
    model, (major, minor) = model_of(card), divmod(card.capability, 10)
    return [
        (1, "MaxThreadsPerBlock", MAX_THREADS),
        *((2 + axis, f"MaxBlockDim{'XYZ'[axis]}", size) for axis, size in enumerate(MAX_BLOCK)),
        *((5 + axis, f"MaxGridDim{'XYZ'[axis]}", size) for axis, size in enumerate(MAX_GRID)),
        (8, "MaxSharedMemoryPerBlock", DEFAULT_SHARED),
        (9, "TotalConstantMemory", 65536),
        (10, "WarpSize", 32),
        (11, "MaxPitch", 2**31 - 1),
        (12, "MaxRegistersPerBlock", 65536),
        (13, "ClockRate", CLOCK_KHZ),  # programs turn seconds into clock64() ticks with it
        (14, "TextureAlignment", 512),
        (15, "GpuOverlap", 1),
        (16, "MultiProcessorCount", card.sms),
        (19, "CanMapHostMemory", 1),
        (21, "MaxTexture1DWidth", 131072),
        (22, "MaxTexture2DWidth", 131072),
        (23, "MaxTexture2DHeight", 65536),
        (24, "MaxTexture3DWidth", 16384),
        (25, "MaxTexture3DHeight", 16384),
        (26, "MaxTexture3DDepth", 16384),
        (27, "MaxTexture2DLayeredWidth", 32768),
        (28, "MaxTexture2DLayeredHeight", 32768),
        (29, "MaxTexture2DLayeredLayers", 2048),
        (30, "SurfaceAlignment", 512),
        (31, "ConcurrentKernels", 1),
        (32, "EccEnabled", "GeForce" not in card.name),
        (36, "MemoryClockRate", model.memory_clock_khz),
        (37, "GlobalMemoryBusWidth", model.memory_bus_bits),
        (38, "L2CacheSize", model.l2_cache),
        (39, "MaxThreadsPerMultiProcessor", card.threads_per_sm),
        (40, "AsyncEngineCount", 3),
        (41, "UnifiedAddressing", 1),
        (42, "MaxTexture1DLayeredWidth", 32768),
        (43, "MaxTexture1DLayeredLayers", 2048),
        (51, "TexturePitchAlignment", 32),
        (55, "MaxSurface1DWidth", 32768),
        (56, "MaxSurface2DWidth", 131072),
        (57, "MaxSurface2DHeight", 65536),
        (58, "MaxSurface3DWidth", 16384),
        (59, "MaxSurface3DHeight", 16384),
        (60, "MaxSurface3DDepth", 16384),
        (69, "MaxTexture1DLinearWidth", 1 << 28),
        (70, "MaxTexture2DLinearWidth", 131072),
        (71, "MaxTexture2DLinearHeight", 65000),
        (72, "MaxTexture2DLinearPitch", 2097120),
        (75, "ComputeCapabilityMajor", major),
        (76, "ComputeCapabilityMinor", minor),
        (78, "StreamPrioritiesSupported", 1),
        (79, "GlobalL1CacheSupported", 1),
        (80, "LocalL1CacheSupported", 1),
        (81, "MaxSharedMemoryPerMultiprocessor", card.shared_per_sm),
        (82, "MaxRegistersPerMultiprocessor", card.registers_per_sm),
        (83, "ManagedMemory", 1),
        (87, "SingleToDoublePrecisionPerfRatio", model.single_to_double_ratio),
        (89, "ConcurrentManagedAccess", 1),
        (90, "ComputePreemptionSupported", 1),
        (91, "CanUseHostPointerForRegisteredMem", 1),
        (95, "CooperativeLaunch", 1),
        (97, "MaxSharedMemoryPerBlockOptin", card.shared_per_block),
        (99, "HostRegisterSupported", 1),
        (106, "MaxBlocksPerMultiprocessor", card.blocks_per_sm),
        (108, "MaxPersistingL2CacheSize", model.l2_cache * 5 // 8 if major >= 8 else 0),
        (109, "MaxAccessPolicyWindowSize", 128 << 20 if major >= 8 else 0),
        (111, "ReservedSharedMemoryPerBlock", card.shared_reserved_per_block),
        (115, "MemoryPoolsSupported", 1),
        (120, "ClusterLaunch", major >= 9),
    ]
