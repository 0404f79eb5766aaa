"""Recording a graph from streams."""

from __future__ import annotations

import ctypes

from cudadbg._cpu.codes import Code, CudaFailure
from cudadbg._cpu.runtime.api import structs
from cudadbg._cpu.runtime.api.graphs import find_nodes, handle_of
from cudadbg._cpu.runtime.api.registry import implements, put, put_int, require
from cudadbg._cpu.runtime.context import RELAXED_CAPTURE, Call, Refusal, spoil
from cudadbg._cpu.runtime.graph import Capture, Graph


@implements("cudaStreamBeginCapture")
def begin_capture(call: Call, handle: int, mode: int) -> None:
    stream = call.stream(handle)
    require(mode <= RELAXED_CAPTURE, "unknown mode")
    require(stream is not call.context.legacy, "the default stream cannot be captured", Code.StreamCaptureUnsupported)
    require(not stream.capture, "the stream is being captured already", Code.IllegalState)
    stream.capture, stream.frontier = Capture(Graph(), stream.handle, call.thread, mode), []
    call.context.capturing.append(stream)


@implements("cudaStreamEndCapture")
def end_capture(call: Call, handle: int, result: int) -> None:
    context, origin = call.context, call.stream(handle)
    capture = origin.capture
    if capture is None:
        raise CudaFailure(Code.IllegalState, "the stream is not being captured")
    if capture.origin != origin.handle:
        spoil(capture, Code.StreamCaptureUnmatched)
    joined = capture.graph.leaves() <= set(origin.frontier)
    for stream in context.capturing:
        if stream.capture is capture:
            stream.capture, stream.frontier = None, []
    context.capturing = [stream for stream in context.capturing if stream.capture]
    capture.ended = True
    put(result, 0)
    require(not capture.invalid, "an earlier call spoiled the capture", Code.StreamCaptureInvalidated)
    require(joined, "another stream's work was not joined back", Code.StreamCaptureUnjoined)
    put(result, handle_of(call, capture.graph))


@implements("cudaStreamIsCapturing")
def is_capturing(call: Call, handle: int, result: int) -> None:
    capture = call.stream(handle).capture
    put_int(result, 1 + capture.invalid if capture else 0)


@implements("cudaStreamGetCaptureInfo")
def capture_info(call: Call, handle: int, status: int, identity: int, graph: int, frontier: int, *rest: int) -> None:
    is_capturing(call, handle, status)
    stream, (*edge_data, count) = call.stream(handle), rest
    if capture := stream.capture:
        if any(edge_data):
            raise Refusal("graph edges that carry data")
        handles = [handle_of(call, node) for node in stream.frontier]
        capture.lent = array = (structs.Word * len(handles))(*handles)
        answers = (capture.number, handle_of(call, capture.graph), ctypes.addressof(array), len(handles))
        for result, answer in zip((identity, graph, frontier, count), answers, strict=True):
            if result:
                put(result, answer)


@implements("cudaStreamUpdateCaptureDependencies")
def update_frontier(call: Call, handle: int, nodes: int, *rest: int) -> None:
    stream, (*edge_data, count, replaces) = call.stream(handle), rest
    if any(edge_data):
        raise Refusal("graph edges that carry data")
    if stream.capture is None:
        raise CudaFailure(Code.IllegalState, "the stream is not being captured")
    stream.frontier = ([] if replaces else stream.frontier) + find_nodes(call, stream.capture.graph, nodes, count)


@implements("cudaThreadExchangeStreamCaptureMode")
def exchange_capture_mode(call: Call, mode: int) -> None:
    require(mode, "the pointer is null")
    modes, slot = call.context.capture_modes, ctypes.c_int.from_address(mode)
    modes[call.thread], slot.value = slot.value, modes.get(call.thread, 0)
