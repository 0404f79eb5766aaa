"""How many blocks fit on a multiprocessor, against the toolkit's own calculator."""

import random
import subprocess
from pathlib import Path

import pytest
from build_support import by_name, card, program

import cudadbg
from cudadbg._build.toolkit import find_toolkit
from cudadbg._card import Card, blocks_per_sm
from cudadbg._cpu.cards import MODELS

CARDS = [
    *{model.card.arch: model.card for model in MODELS.values()}.values(),
    Card("Orin", "gpu", "sm_87", 16, 1536, 16, 65536, 164 << 10, 1024),
    Card("B300", "gpu", "sm_103", 148, 2048, 32, 65536, 228 << 10, 1024),
    Card("Thor", "gpu", "sm_110", 20, 1536, 24, 65536, 228 << 10, 1024),
    Card("RTX 5090", "gpu", "sm_120", 170, 1536, 24, 65536, 100 << 10, 1024),
]
BARRIERS = """#include <cstdio>
__global__ void meet(volatile unsigned *arrived) {
    asm volatile("bar.sync %0, 32;" ::"r"(1 + threadIdx.x / 32));
    if (threadIdx.x == 0) { atomicAdd((unsigned *)arrived, 1); while (*arrived < gridDim.x) {} }
    __syncthreads();
}
int main(int count, char **) {
    unsigned *arrived;
    int fit, sms;
    cudaMalloc(&arrived, 4);
    cudaMemset(arrived, 0, 4);
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fit, meet, 64, 0);
    printf("%d\\n", fit);
    meet<<<sms * fit + count - 1, 64>>>(arrived);
    return cudaDeviceSynchronize();
}
"""


@pytest.fixture(scope="module")
def calculator(tmp_path_factory):
    path, includes = tmp_path_factory.mktemp("occupancy") / "fit", [f"-I{each}" for each in find_toolkit().include_dirs]
    subprocess.run(["g++", *includes, Path(__file__).with_name("occupancy.cpp"), "-o", path], check=True)
    return path


@pytest.mark.parametrize("on", CARDS, ids=lambda each: each.arch)
def test_as_many_blocks_fit_as_the_toolkit_says(calculator, on):
    draw = random.Random(0)

    def up_to(most):
        """Small values too, so that each limit is often the one that binds."""
        return draw.randint(0, most >> draw.randrange(5))

    shapes = [(1 + up_to(1023), 1 + up_to(254), up_to(on.shared_per_block >> up_to(8)), up_to(16)) for _ in range(5000)]
    figures = on.capability, on.threads_per_sm, on.registers_per_sm, on.shared_per_sm, on.shared_reserved_per_block
    questions = "\n".join(" ".join(map(str, figures + shape)) for shape in shapes)
    answers = subprocess.run([calculator], input=questions, capture_output=True, text=True, check=True).stdout.split()
    if set(answers) == {"-1"}:
        pytest.skip("the toolkit is older than this card")
    assert [each for each, fit in zip(shapes, answers, strict=True) if blocks_per_sm(on, *each) != int(fit)] == []


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_named_barriers_limit_the_blocks_that_are_resident(tmp_path, backend):
    (path := tmp_path / "barriers.cu").write_text(BARRIERS)
    fitting, crowded = (cudadbg.run(path, args=args, backend=backend, check=False) for args in ([], ["one more"]))
    assert (fitting.verdict, crowded.verdict, crowded.cause.kind) == ("finished", "hung", "not-resident")
    if backend == "cpu":
        assert fitting.stdout == "4\n" and "named barriers: 16 a block, of 64" in str(crowded)


@pytest.mark.parametrize("name", ["A100", "H100"])
def test_a_linked_kernel_has_its_own_shared_memory_and_its_callees_barriers(name):
    text = """
    __device__ __noinline__ void meet() { asm volatile("bar.sync 5, 32;"); }
    __global__ void fixed(int *p) { __shared__ int s[1792]; s[p[0]] = 1; p[1] = s[p[2]]; }
    __global__ void dynamic(int *p) { extern __shared__ int d[]; d[p[0]] = 1; meet(); p[1] = d[p[2]]; }
    int main() {}"""
    found = by_name(program(text, on=card(name, "cpu"), compiler_args=("-rdc=true",)).modules[0])
    assert [(found[each].static_shared, found[each].barriers) for each in ("fixed", "dynamic")] == [(7168, 0), (0, 6)]
