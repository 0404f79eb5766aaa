"""Device `printf`. As on a GPU, the host's C library formats each field."""

from __future__ import annotations

import ctypes
import re
import struct
from collections.abc import Callable

# A GPU prints any other field, such as %zu, as it stands.
_FIELD = re.compile(rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l)?([diouxXcpeEfFgGaAs%])")
_MOST_ARGUMENTS = 32
_libc = ctypes.CDLL(None)


def format_text(
    template: bytes, read: Callable[[int, int], bytes], string_at: Callable[[int], bytes]
) -> tuple[bytes, int]:
    """The text, and the number of arguments. `read` takes an offset among the arguments, and a size."""
    offset = count = 0

    def take(code: str) -> int | float:
        nonlocal offset, count
        size = struct.calcsize(code)
        offset += -offset % size + size
        count += 1
        value: int | float = struct.unpack(code, read(offset - size, size))[0]
        return value

    def field(found: re.Match[bytes]) -> bytes:
        _, width, precision, length, kind = found.groups()
        if kind == b"%":
            return kind
        if count >= _MOST_ARGUMENTS:
            return found[0]
        arguments: list[object] = [take("i") for each in (width, precision) if each == b"*"]
        if kind in b"eEfFgGaA":
            arguments.append(ctypes.c_double(take("d")))
        elif kind == b"s":
            address = int(take("Q"))
            arguments.append(string_at(address) if address else b"(null)")
        else:
            is_long = kind == b"p" or length in (b"l", b"ll")
            arguments.append(ctypes.c_int64(int(take("q" if is_long else "i"))))
        return _print(found[0], arguments)

    return _FIELD.sub(field, template), count


def _print(field: bytes, arguments: list[object], room: int = 256) -> bytes:
    buffer = ctypes.create_string_buffer(room)
    size = _libc.snprintf(buffer, ctypes.c_size_t(room), field, *arguments)
    return buffer.raw[: max(size, 0)] if size < room else _print(field, arguments, size + 1)
