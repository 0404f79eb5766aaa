"""Gives every run in a test a deadline, so that one stuck kernel cannot stop the suite."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from cudadbg._frontend import deadline

_HELP = "seconds that a cudadbg launch or program may take in a test; 0 for no limit"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("cudadbg_timeout", _HELP, default="60")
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


def _seconds(item: pytest.Item) -> float:
    value = item.config.getoption("--cudadbg-timeout")
    if marker := item.get_closest_marker("cudadbg_timeout"):
        value = marker.args[0] if marker.args else marker.kwargs.get("seconds", "")
    elif value is None:
        value = item.config.getini("cudadbg_timeout")
    try:
        if float(value) >= 0:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise pytest.UsageError(f"cudadbg_timeout for {item.name} must be a number of seconds, not {value!r}")
