import dataclasses
import subprocess

from cudadbg._artifacts import SourceFile
from cudadbg._build.kernels import build_kernels
from cudadbg._build.program import build_program
from cudadbg._cpu.cards import named_card
from cudadbg._options import Options

SPIN = "__global__ void spin(volatile int *flag) {\n    while (*flag == 0) {}\n}\n"


def card(name="H100", backend="gpu"):
    """Building for a GPU does not need one."""
    return dataclasses.replace(named_card(name), backend=backend)


def program(text, *others, on=None, folders=(), **options):
    sources = [SourceFile("cell.cu", text), *(SourceFile(*other) for other in others)]
    return build_program(sources, Options(**options), on or card(), include_dirs=folders)


def kernels(text, *headers, on=None, folders=(), instantiate=(), **options):
    return build_kernels(
        SourceFile("cell.cu", text),
        Options(**options),
        on or card(),
        headers=[SourceFile(*header) for header in headers],
        include_dirs=folders,
        instantiate=instantiate,
    )


def by_name(module):
    return {kernel.name: kernel for kernel in module.kernels.values()}


def output_of(built):
    """Of a program built for a GPU that makes no use of one."""
    return subprocess.run([built.path], capture_output=True, text=True, check=True, timeout=60).stdout
