import re
from pathlib import Path

import pytest

import cudadbg

PAGE = (Path(__file__).parents[2] / "docs" / "causes.md").read_text()
EXAMPLES = dict(re.findall(r"(?ms)^#+ ([a-z-]+)\n(?:(?!^#).)*?^```diff\n(.*?)^```", PAGE))
MAIN = "int main() {{ int *x; cudaMalloc(&x, 4096); cudaMemset(x, 0, 4096); {}(x); return cudaDeviceSynchronize(); }}"


def run(diff, without, backend):
    source = "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] != without)
    options = {"schedule": "lockstep"} if "--schedule lockstep" in diff else {"backend": backend}
    return cudadbg.run(
        source + MAIN.format(re.search("example<<<.*>>>", source)[0]),
        timeout=3 if "--timeout 3" in diff else 60,
        check=False,
        **options,
    )


def test_the_page_has_an_example_of_every_kind_that_a_kernel_can_cause():
    assert len(EXAMPLES) == 15


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("kind", EXAMPLES)
def test_an_example_has_its_cause_and_its_fix_finishes(kind, backend):
    broken = run(EXAMPLES[kind], "+", backend)
    assert broken.verdict in (("timeout",) if kind == "livelock" else ("hung", "fault")) and broken.cause.kind == kind
    assert run(EXAMPLES[kind], "-", backend).exit_code == 0
