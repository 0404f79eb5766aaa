"""A record as JSON. A report saved by any release must open in every later one."""

from __future__ import annotations

import dataclasses
import json
import os
from pathlib import Path

import msgspec

from cudadbg._errors import UsageError
from cudadbg._report import roles
from cudadbg._report.consistency import problems
from cudadbg._report.model import FORMAT, Record

MAX_BYTES = 256 * 2**20


class _Header(msgspec.Struct):
    format: int


def to_json(record: Record, *, buffers: bool = False) -> str:
    """The record as one JSON object. The contents of device memory are left out unless `buffers` is set."""
    shared = record if buffers else dataclasses.replace(record, buffers=[])
    fields = {"format": record.format} | msgspec.to_builtins(shared)
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")) + "\n"


def from_json(data: bytes, name: str = "The report") -> Record:
    try:
        # The standard library's reader takes a file as editors and PowerShell save it: with a BOM, or as UTF-16.
        fields = json.loads(data)
        version = msgspec.convert(fields, _Header).format
        if version > FORMAT:
            raise UsageError(
                f"{name} is a report of format {version}, and this cudadbg reads formats up to {FORMAT}. "
                "Upgrade cudadbg to open it."
            )
        record = msgspec.convert(fields, Record)
    except (ValueError, RecursionError, OverflowError, msgspec.ValidationError) as error:
        raise UsageError(f"{name} is damaged, or is not a cudadbg report in JSON: {error}") from None
    if version < 1:
        raise UsageError(f"{name} is damaged: there is no format {version}.")
    if problem := next(problems(record), None):
        raise UsageError(f"{name} is damaged: {problem}.")
    if version == 1:
        roles.upgrade(record)
    return record


def load(path: str | os.PathLike[str]) -> Record:
    try:
        with Path(path).expanduser().open("rb") as file:
            # A pipe or a device has no size, so the read is bounded too.
            too_large = os.fstat(file.fileno()).st_size > MAX_BYTES
            data = b"" if too_large else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if too_large or len(data) > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES // 2**20} MiB, the limit for a report.")
    return from_json(data, str(path))
