import pytest
from build_support import card, program
from known_programs import CORPUS, PATHS

from cudadbg._build.toolkit import find_toolkit
from cudadbg._errors import CompileError

SAMPLE = ("visitor_count", "tile_vote", "row_energy")


def pytest_generate_tests(metafunc):
    whole = metafunc.config.getoption("--whole-corpus")
    metafunc.parametrize("stem", CORPUS if whole else SAMPLE)


@pytest.mark.parametrize("name", ["T4", "A100", "H100", "B200"])
def test_probed_code_assembles_wherever_the_plain_code_does(stem, name):
    if name == "B200" and find_toolkit().version < (12, 8):
        pytest.skip("sm_100 needs CUDA 12.8")
    source = PATHS[stem].read_text()
    try:
        (module,) = program(source, on=card(name)).modules
    except CompileError:
        with pytest.raises(CompileError):
            program(source, on=card(name), instrument=False)
        pytest.skip(f"{stem} does not build for {name}")
    assert f".target {card(name).arch}" in module.ptx
    assert not module.notes
    assert all(kernel.probed or kernel.finite for kernel in module.kernels.values())
