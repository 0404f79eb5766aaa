"""Gives every run in a test a deadline, so that one stuck kernel cannot stop the suite."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import pytest

from cudadbg._frontend import deadline

_HELP = "seconds that a cudadbg launch or program may take in a test; 0 for no limit"


def pytest_addoption(parser: pytest.Parser) -> None:
    # Older versions have no such type, and no TOML table that needs it.
    kind: Literal["float"] | None = "float" if pytest.version_tuple >= (8, 4) else None
    parser.addini("cudadbg_timeout", _HELP, type=kind, default=60)
    parser.getgroup("cudadbg").addoption("--cudadbg-timeout", type=float, metavar="SECONDS", help=_HELP)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"cudadbg_timeout(seconds): {_HELP}")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    outer = deadline.seconds
    deadline.seconds = _seconds(item) or None
    try:
        yield
    finally:
        deadline.seconds = outer


def pytest_runtest_setup(item: pytest.Item) -> None:
    if _seconds(item) is None:
        pytest.fail("cudadbg_timeout must be a number of seconds, or 0 for no limit.", pytrace=False)


def _seconds(item: pytest.Item) -> float | None:
    value = item.config.getoption("--cudadbg-timeout")
    if marker := item.get_closest_marker("cudadbg_timeout"):
        value = marker.args[0] if marker.args else marker.kwargs.get("seconds", "")
    try:
        seconds = float(item.config.getini("cudadbg_timeout") if value is None else value)
    except (TypeError, ValueError):
        return None
    return seconds if seconds >= 0 else None
