"""A script behaves as it does under plain Python, and a library whose hook has moved is left alone."""

import json
import os
import subprocess
import sys

import pytest
from adapters_support import FOLDER, PROGRAMS, run_script

import cudadbg
from cudadbg._adapters.start import start_script
from cudadbg._build.toolkit import find_toolkit
from cudadbg._options import Options

SCRIPTS = {
    "surroundings": """
import pickle, sys, neighbour
class Own: pass
print(__name__, __file__, sys.argv, sys.path, neighbour.VALUE, type(pickle.loads(pickle.dumps(Own()))))
print(sorted({"triton", "cupy", "numba", "numpy"} & sys.modules.keys()))
print(sys.stdout.isatty())
""",
    "error": "def fail():\n    raise ValueError('no')\nfail()\n",
    "syntax": "print(1\n",
    "status": "import atexit, sys\nword = 'bye'\natexit.register(lambda: print(word))\nsys.exit(7)\n",
    "annotations": "def f(x: int): pass\nprint(f.__annotations__)\n",
    "spawn": """
import multiprocessing
def double(x): return 2 * x
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(double, [1, 2]))
""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_runs_as_under_plain_python(tmp_path, name):
    (tmp_path / "neighbour.py").write_text("VALUE = 3\n")
    ours, plain = (run_script(tmp_path, SCRIPTS[name], "a b", "-c", probed=probed) for probed in (True, False))
    assert ours == plain
    assert ours.stdout or ours.stderr


@pytest.mark.parametrize(("package", "library"), [("triton", "Triton"), ("cupy", "CuPy"), ("numba/cuda", "Numba")])
def test_a_version_without_the_hook_gets_a_note_and_runs(tmp_path, package, library):
    (tmp_path / package).mkdir(parents=True)
    (tmp_path / package.partition("/")[0] / "__init__.py").touch()
    (tmp_path / package / "__init__.py").write_text("__version__ = '99.0'\n")
    name = package.replace("/", ".")
    # Another package may redirect numba.cuda.
    text = f"""
import importlib.util, sys
sys.meta_path[:] = [each for each in sys.meta_path if "NumbaCuda" not in repr(each)]
assert importlib.util.find_spec({name!r}).origin
import {name}
print({name}.__version__, type({name}.__loader__).__name__)
"""
    outcome = run_script(tmp_path, text)
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "99.0 SourceFileLoader\n", "")
    (note,) = outcome.notes
    assert note.startswith(f"{library} 99.0 has no {name}.") and note.endswith("its kernels run without probes.")


@pytest.mark.parametrize("options", [Options(arch="sm_80"), Options(compiler_args=("-O3",))])
def test_compiler_options_are_refused(options):
    with pytest.raises(cudadbg.UsageError, match="do not apply to a Python script"):
        start_script(PROGRAMS / "numba_lock.py", options, print)


def test_the_command_line_runs_a_script_in_the_worker(tmp_path):
    includes = [f"-isystem{each}" for each in find_toolkit().include_dirs]
    driver = [FOLDER.parent / "gpu/fake/fake_cuda.cpp", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-ldl"]
    subprocess.run(["g++", "-std=c++17", "-pthread", *includes, *driver, "-o", tmp_path / "libcuda.so.1"], check=True)
    (tmp_path / "cupy.py").write_text("__version__ = '99.0'\n")
    (tmp_path / "a b.py").write_text(
        "import sys, cupy, cudadbg._adapters.arrays as arrays\narrays.note_array(8, 8, 8)\n"
        "print(sys.argv[1:], sys.stdout.isatty(), input(), end='')\nsys.exit(3)\n"
    )
    command = [sys.executable, "-m", "cudadbg", "run", "a b.py", "--json", "report.json", "--", "-x", "y z"]
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, input="in\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "['-x', 'y z'] False in"), done.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["verdict"], report["backend"], report["exit_code"]) == ("finished", "gpu", 3)
    assert [note[:16] for note in report["notes"]] == ["CuPy 99.0 has no"]
