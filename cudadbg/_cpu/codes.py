"""CUDA's error codes."""

from __future__ import annotations

from enum import IntEnum


class Code(IntEnum):
    """Named as in `cudaError`, less the prefix "cudaError"."""

    InvalidValue = 1
    MemoryAllocation = 2
    InvalidConfiguration = 9
    InvalidPitchValue = 12
    InvalidSymbol = 13
    InvalidChannelDescriptor = 20
    InvalidMemcpyDirection = 21
    InvalidFilterSetting = 26
    InvalidNormSetting = 27
    InvalidDevice = 101
    InvalidResourceHandle = 400
    IllegalState = 401
    NotReady = 600
    IllegalAddress = 700
    LaunchOutOfResources = 701
    Assert = 710
    HostMemoryAlreadyRegistered = 712
    HostMemoryNotRegistered = 713
    MisalignedAddress = 716
    LaunchFailure = 719
    CooperativeLaunchTooLarge = 720
    NotPermitted = 800
    StreamCaptureUnsupported = 900
    StreamCaptureInvalidated = 901
    StreamCaptureMerge = 902
    StreamCaptureUnmatched = 903
    StreamCaptureUnjoined = 904
    StreamCaptureIsolation = 905
    StreamCaptureImplicit = 906
    CapturedEvent = 907
    GraphExecUpdateFailure = 910
    InvalidClusterSize = 912


class CudaFailure(Exception):
    """A call fails as it would on a GPU. `detail` is a clause that tells the user why."""

    def __init__(self, code: Code, detail: str | None = None) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
