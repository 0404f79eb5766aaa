from pathlib import Path

import pytest

from cudadbg._artifacts import SourceFile
from cudadbg._build.kernels import build_kernels
from cudadbg._cpu.cards import named_card
from cudadbg._options import Options


@pytest.fixture(scope="session")
def module():
    source = SourceFile("kernels.cu", (Path(__file__).parent / "kernels.cu").read_text())
    return build_kernels(source, Options(backend="cpu"), named_card()).module
