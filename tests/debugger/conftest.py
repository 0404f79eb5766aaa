import pytest
from debugger_support import PROGRAM

import cudadbg


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("debugged") / "program.cu"
    path.write_text(PROGRAM)
    return path


@pytest.fixture
def debug(program):
    """Gives a debugger that has carried out some commands, on the part of the program that `what` names."""

    def start(what, *commands, **options):
        debugger = cudadbg.debug(program, args=what, **options)
        for each in commands:
            debugger.execute(each)
        return debugger

    yield start
    cudadbg.debugger().close()
