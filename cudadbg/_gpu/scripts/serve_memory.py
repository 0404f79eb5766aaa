"""Copies to and from another process's device memory, through CUDA IPC and a context of its own.

Arguments: a socket's descriptor, a shared buffer's descriptor, and the device's number. It sends one ANSWER when its
context exists or cannot, and then one for each QUESTION.
"""

import ctypes
import mmap
import os
import struct
import sys

QUESTION = struct.Struct("64sQQ??")  # the IPC handle, offset, size, whether to write, whether to keep it mapped
ANSWER = struct.Struct("i")  # a CUresult

_LAZY_PEER_ACCESS = 1


class _Handle(ctypes.Structure):
    _fields_ = (("data", ctypes.c_ubyte * 64),)


class _Server:
    def __init__(self, buffer: int) -> None:
        self._cuda = ctypes.CDLL("libcuda.so.1")
        self._buffer = ctypes.byref(ctypes.c_char.from_buffer(mmap.mmap(buffer, 0)))
        self._mapped: dict[bytes, ctypes.c_uint64] = {}

    def open(self, device: int) -> int:
        cuda, context = self._cuda, ctypes.c_void_p()
        return int(
            cuda.cuInit(0)
            or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
            or cuda.cuCtxSetCurrent(context)
        )

    def copy(self, handle: bytes, offset: int, size: int, write: bool, keep: bool) -> int:
        cuda = self._cuda
        if handle not in self._mapped:
            base = ctypes.c_uint64()
            opaque = _Handle.from_buffer_copy(handle)
            if status := cuda.cuIpcOpenMemHandle_v2(ctypes.byref(base), opaque, _LAZY_PEER_ACCESS):
                return int(status)
            self._mapped[handle] = base
        address, length = ctypes.c_uint64(self._mapped[handle].value + offset), ctypes.c_size_t(size)
        if write:
            status = cuda.cuMemcpyHtoD_v2(address, self._buffer, length) or cuda.cuCtxSynchronize()
        else:
            status = cuda.cuMemcpyDtoH_v2(self._buffer, address, length)
        if not keep:
            cuda.cuIpcCloseMemHandle(self._mapped.pop(handle))
        return int(status)


def main(link: int, buffer: int, device: int) -> None:
    server = _Server(buffer)
    status = server.open(device)
    os.write(link, ANSWER.pack(status))
    while not status and (question := os.read(link, QUESTION.size)):
        os.write(link, ANSWER.pack(server.copy(*QUESTION.unpack(question))))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
    os._exit(0)
