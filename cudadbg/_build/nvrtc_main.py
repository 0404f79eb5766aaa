"""Runs NVRTC on a request file. It is a process of its own, so that it can be interrupted and may crash."""

import contextlib
import ctypes
import json
import sys
from pathlib import Path
from typing import Any


def main(request_file: str, answer_file: str) -> None:
    request = json.loads(Path(request_file).read_text())
    sys.path[:] = request["python_path"]
    for library in request["libraries"]:
        with contextlib.suppress(OSError):  # cuda-python then looks for one itself
            ctypes.CDLL(library)
    try:
        from cuda.bindings import nvrtc

        version = list(nvrtc.nvrtcVersion()[1:])
    except Exception:  # each release of cuda-python has its own error for a library that is missing
        version = []
    answer = {}
    if version and version <= request["ptxas_version"]:  # an older ptxas would reject the PTX
        answer = {"version": version, **(_compile(nvrtc, request) if request["file"] else {})}
    Path(answer_file).write_text(json.dumps(answer))


def _compile(nvrtc: Any, request: dict[str, Any]) -> dict[str, Any]:
    def text(size_of: Any, read: Any) -> str:
        buffer = bytearray(size_of(program)[1])
        read(program, buffer)
        return buffer.rstrip(b"\0").decode(errors="replace")

    _, program = nvrtc.nvrtcCreateProgram(Path(request["file"]).read_bytes(), bytes(Path(request["name"])), 0, [], [])
    expressions = [each.encode() for each in request["instantiate"]]
    for expression in expressions:
        nvrtc.nvrtcAddNameExpression(program, expression)
    options = [each.encode(errors="surrogateescape") for each in request["options"]]
    (failure,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    if failure:
        sys.exit(text(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog) or failure.name)
    symbols = [nvrtc.nvrtcGetLoweredName(program, expression)[1].decode() for expression in expressions]
    return {"ptx": text(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), "symbols": symbols}


if __name__ == "__main__":
    main(*sys.argv[1:])
