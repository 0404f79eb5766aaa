import pytest
from frontend_support import BACKENDS, PROGRAM, Notebook, allow_interrupts


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="module", autouse=True)
def interruptible_and_tidy():
    from cudadbg._frontend.launching.launch import stop_workers

    allow_interrupts()
    yield
    stop_workers()


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "program.cu"
    path.write_text(PROGRAM)
    return path


@pytest.fixture(scope="module")
def notebook(tmp_path_factory, backend):
    opened = Notebook(tmp_path_factory.mktemp("notebook"), backend)
    yield opened
    opened.close()
