"""Device `printf`. As on a GPU, the host's C library formats the fields."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable
from typing import Any

_FIELD = re.compile(rb"%(?:[-+ #0]*(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t)?([diouxXcpeEfFgGaAs%]))?")
_MOST_ARGUMENTS = 32
_snprintf = ctypes.CDLL(None).snprintf


class Template:
    def __init__(self, text: bytes) -> None:
        self.arguments: list[tuple[int, int, Any]] = []  # offset, size and C type
        self._precisions: dict[int, bytes] = {}  # of strings, by the argument's number
        self._end = 0
        self._text = _FIELD.sub(self._add_field, text)
        self._buffer = ctypes.create_string_buffer(256)

    def _add_field(self, found: re.Match[bytes]) -> bytes:
        width, precision, length, letter = found.groups()
        if letter == b"%":
            return b"%%"
        # A GPU does not know %zu. It prints it as it stands, unless a later field gets the C library to look at it.
        unknown = not letter or (length in (b"z", b"j", b"t") and b"%" not in found.string[found.end() :])
        if unknown or len(self.arguments) >= _MOST_ARGUMENTS:
            return b"%" + found[0]
        kinds: list[Any] = [ctypes.c_int32 for each in (width, precision) if each == b"*"]
        if letter in b"eEfFgGaA":
            kinds.append(ctypes.c_double)
        elif letter == b"s":
            kinds.append(ctypes.c_char_p)
        else:
            kinds.append(ctypes.c_int64 if letter == b"p" or length not in (None, b"h", b"hh") else ctypes.c_int32)
        for kind in kinds:
            size = ctypes.sizeof(kind)
            self._end += -self._end % size + size
            self.arguments.append((self._end - size, size, kind))
        if letter == b"s" and precision is not None:
            self._precisions[len(self.arguments) - 1] = precision
        # With a length, the C library would take %c and %s for wide characters.
        return found[0].replace(b"l", b"") if letter in b"cs" else found[0]

    def format(self, locate: Callable[[int, int], int], string_at: Callable[[int, int], bytes]) -> bytes:
        """`locate` takes an offset among the arguments and a size, and says where that is in this process.

        `string_at` takes an address and the most bytes to read there, which is negative for no limit.
        """
        values = []
        for offset, size, kind in self.arguments:
            at = locate(offset, size)
            if kind is not ctypes.c_char_p:
                values.append(kind.from_address(at))
            else:
                address = ctypes.c_int64.from_address(at).value
                precision = self._precisions.get(len(values), b"-1")
                most = values[-1].value if precision == b"*" else int(precision or 0)
                values.append(string_at(address, most) if address else b"(null)")
        while (size := _snprintf(self._buffer, ctypes.c_size_t(len(self._buffer)), self._text, *values)) >= len(
            self._buffer
        ):
            self._buffer = ctypes.create_string_buffer(size + 1)
        return self._buffer.raw[: max(size, 0)]
