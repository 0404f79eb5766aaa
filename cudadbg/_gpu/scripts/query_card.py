"""Prints the first GPU's figures as JSON, or exits with status 1. It creates no context."""

import ctypes
import json
import os
import sys

# Numbers of CUdevice_attribute.
_MAJOR, _MINOR = 75, 76
_FIGURES = {
    "sms": 16,
    "threads_per_sm": 39,
    "blocks_per_sm": 106,
    "registers_per_sm": 82,
    "shared_per_sm": 81,
    "shared_reserved_per_block": 111,
}


def main() -> None:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        sys.exit(1)

    def number(function: str, *arguments: int) -> int:
        value = ctypes.c_int()
        if cuda[function](ctypes.byref(value), *arguments):
            sys.exit(1)
        return value.value

    if cuda.cuInit(0):
        sys.exit(1)
    device, version = number("cuDeviceGet", 0), number("cuDriverGetVersion")
    name = ctypes.create_string_buffer(256)
    cuda.cuDeviceGetName(name, len(name), device)
    major, minor = (number("cuDeviceGetAttribute", part, device) for part in (_MAJOR, _MINOR))
    card = {
        "name": name.value.decode(errors="replace"),
        "arch": f"sm_{major}{minor}",
        "driver": f"CUDA {version // 1000}.{version % 1000 // 10}",
        **{figure: number("cuDeviceGetAttribute", attribute, device) for figure, attribute in _FIGURES.items()},
    }
    print(json.dumps(card), flush=True)


if __name__ == "__main__":
    main()
    os._exit(0)
