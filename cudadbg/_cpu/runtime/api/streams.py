"""Streams, events and host functions."""

from __future__ import annotations

import ctypes

from cudadbg._cpu.codes import Code
from cudadbg._cpu.runtime.api.launches import SPEED_HINTS
from cudadbg._cpu.runtime.api.registry import implements, put, put_int, require, signed
from cudadbg._cpu.runtime.context import Call, Refusal, Stream, spoil
from cudadbg._cpu.runtime.device import Operation, Task
from cudadbg._cpu.runtime.graph import Event
from cudadbg._target.history import HostCall

HIGHEST_PRIORITY = -5
_NON_BLOCKING = 1
_UNTIMED = 2
_INTERPROCESS = 4
_EVENT_FLAGS = 7
_SHORTEST_INTERVAL_S = 1e-6
_HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_uint64)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_int, ctypes.c_uint64)


@implements("cudaStreamCreate", "cudaStreamCreateWithFlags", "cudaStreamCreateWithPriority")
def create_stream(call: Call, result: int, flags: int = 0, priority: int = 0) -> None:
    require(flags <= _NON_BLOCKING, "unknown flags")
    stream = Stream(0, not flags, max(HIGHEST_PRIORITY, min(0, signed(priority))))
    stream.handle = call.context.keep(stream)
    put(result, stream.handle)


@implements("cudaStreamDestroy")
def destroy_stream(call: Call, handle: int) -> None:
    call.context.find(handle, Stream)
    call.context.drop(handle)


@implements("cudaStreamGetFlags")
def stream_flags(call: Call, handle: int, result: int) -> None:
    put_int(result, not call.stream(handle).blocking)


@implements("cudaStreamGetPriority")
def stream_priority(call: Call, handle: int, result: int) -> None:
    put_int(result, call.stream(handle).priority)


@implements("cudaStreamGetId")
def stream_id(call: Call, handle: int, result: int) -> None:
    put(result, call.stream(handle).handle + 1)


@implements("cudaStreamGetDevice")
def stream_device(call: Call, handle: int, result: int) -> None:
    call.stream(handle)
    put_int(result, 0)


@implements("cudaStreamSetAttribute")
def set_stream_attribute(call: Call, handle: int, attribute: int, value: int) -> None:
    call.stream(handle)
    if attribute not in SPEED_HINTS:
        raise Refusal(f"cudaStreamSetAttribute with attribute {attribute}")


def _outstanding(call: Call, handle: int) -> list[Task]:
    stream = call.stream(handle)
    if stream.capture:
        spoil(stream.capture)
    return call.context.ahead_of(stream) if stream is call.context.legacy else stream.last()


@implements("cudaStreamSynchronize")
def synchronize_stream(call: Call, handle: int) -> None:
    call.wait(_outstanding(call, handle))


@implements("cudaStreamQuery")
def query_stream(call: Call, handle: int) -> int:
    return _answer(call, done=not _outstanding(call, handle))


def _answer(call: Call, done: bool) -> int:
    """ "Not ready" is returned rather than raised, because it does not become the last error."""
    call.context.device.hurry()
    if done:
        call.context.printer.flush()
    return 0 if done else Code.NotReady


@implements("cudaDeviceSynchronize")
def synchronize_device(call: Call) -> None:
    for stream in call.context.capturing:
        assert stream.capture
        spoil(stream.capture)
    call.wait_for_device()


@implements("cudaEventCreate", "cudaEventCreateWithFlags")
def create_event(call: Call, result: int, flags: int = 0) -> None:
    require(flags <= _EVENT_FLAGS, "unknown flags")
    require(flags & _UNTIMED or not flags & _INTERPROCESS, "an interprocess event needs cudaEventDisableTiming")
    put(result, call.context.keep(Event(not flags & _UNTIMED)))


@implements("cudaEventDestroy")
def destroy_event(call: Call, handle: int) -> None:
    call.context.find(handle, Event)
    call.context.drop(handle)


@implements("cudaEventRecord", "cudaEventRecordWithFlags")
def record_event(call: Call, handle: int, stream_handle: int, flags: int = 0) -> None:
    event, stream = call.context.find(handle, Event), call.stream(stream_handle)
    if flags:
        require(
            stream.capture, "cudaEventRecordExternal is only for a stream that is being captured", Code.IllegalState
        )
        call.capture(stream, Operation("marker", call.name)).records = event
        return
    event.capture, event.frontier = stream.capture, list(stream.frontier)
    event.task = None if stream.capture else call.enqueue(stream, Operation("marker", call.name))


def _recorded(call: Call, handle: int) -> list[Task]:
    event = call.context.find(handle, Event)
    if event.capture and not event.capture.ended:
        spoil(event.capture, Code.CapturedEvent)
    require(not event.capture, "the event was last recorded in a capture")
    return [event.task] if event.task else []


@implements("cudaEventSynchronize")
def synchronize_event(call: Call, handle: int) -> None:
    call.wait(_recorded(call, handle))


@implements("cudaEventQuery")
def query_event(call: Call, handle: int) -> int:
    return _answer(call, done=all(task.finished is not None for task in _recorded(call, handle)))


@implements("cudaEventElapsedTime")
def elapsed_time(call: Call, result: int, start: int, stop: int) -> int:
    tasks = _recorded(call, start) + _recorded(call, stop)
    require(len(tasks) == 2, "an event was never recorded", Code.InvalidResourceHandle)
    timed = all(call.context.find(handle, Event).timed for handle in (start, stop))
    require(timed, "an event has timing disabled", Code.InvalidResourceHandle)
    first, second = tasks[0].finished, tasks[1].finished
    if first is None or second is None:
        return _answer(call, done=False)
    # Programs divide by it, and on a GPU two records are never simultaneous.
    seconds = second - first or (0 if start == stop else _SHORTEST_INTERVAL_S)
    put(result, 1000 * seconds, ctypes.c_float)
    return 0


@implements("cudaStreamWaitEvent")
def wait_event(call: Call, stream_handle: int, handle: int, flags: int) -> None:
    stream, event = call.stream(stream_handle), call.context.find(handle, Event)
    if flags:
        require(stream.capture, "cudaEventWaitExternal is only for a stream that is being captured", Code.IllegalState)
        call.capture(stream, Operation("marker", call.name)).awaits = event
    elif event.capture and not event.capture.ended:
        if stream is call.context.legacy:
            spoil(event.capture, Code.StreamCaptureImplicit)
        if stream.capture is None:
            stream.capture, stream.frontier = event.capture, []
            call.context.capturing.append(stream)
        if stream.capture is not event.capture:
            spoil(stream.capture, Code.StreamCaptureMerge)
        stream.frontier = stream.frontier + event.frontier
    elif stream.capture is None:
        call.enqueue(stream, Operation("marker", call.name), _recorded(call, handle))
    elif event.task:
        spoil(stream.capture, Code.StreamCaptureIsolation)


def host_function(call: Call, function: int, data: int) -> Operation:
    require(function, "the function is null")
    return Operation("host-function", call.name, lambda: _HostFunction(function)(data), logged=_logged(call))


@implements("cudaLaunchHostFunc")
def launch_host_function(call: Call, stream: int, function: int, data: int) -> None:
    call.enqueue(call.stream(stream), host_function(call, function, data))


@implements("cudaStreamAddCallback")
def add_callback(call: Call, handle: int, function: int, data: int, flags: int) -> None:
    require(function and not flags, "the function is null, or the flags are not zero")
    if (stream := call.stream(handle)).capture:
        spoil(stream.capture)
    call.enqueue(
        stream,
        Operation("host-function", call.name, lambda: _Callback(function)(handle, 0, data), logged=_logged(call)),
    )


def _logged(call: Call) -> HostCall:
    return HostCall("callback", call.name, offsets=call.context.stack())
