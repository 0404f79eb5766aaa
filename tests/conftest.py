import functools
import os
import tempfile

import pytest


def pytest_addoption(parser):
    parser.addoption("--whole-corpus", action="store_true", help="assemble every corpus program for every generation")


def pytest_configure(config):
    # A cache of the run's own, so that no test passes on an earlier run's build or fills the user's cache.
    if "CUDADBG_CACHE" not in os.environ:
        cache = tempfile.TemporaryDirectory(prefix="test-cache-", ignore_cleanup_errors=True)
        os.environ["CUDADBG_CACHE"] = cache.name
        config.add_cleanup(cache.cleanup)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not _has_gpu():
        pytest.skip("needs an NVIDIA GPU")


@functools.cache
def _has_gpu():
    from cudadbg._gpu.card import find_card

    return find_card() is not None
