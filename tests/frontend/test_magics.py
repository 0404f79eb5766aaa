"""The magics in a real IPython shell."""

import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from frontend_support import KERNELS, PATIENCE_S, PROGRAM, WAITING_LINE
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import cudadbg

HELLO = """#include <stdio.h>
#ifndef N
#define N 1
#endif
__global__ void hello() { printf("hello %d\\n", N); }
int main() { hello<<<1, 1>>>(); cudaDeviceSynchronize(); }
"""


@pytest.fixture
def run(backend, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))

    def run_cell(code):
        result = shell.run_cell(code)
        out, err = capsys.readouterr()
        return SimpleNamespace(out=out, err=err, error=result.error_in_exec, value=result.result)

    assert run_cell(f"%load_ext cudadbg\n%config CudaMagics.backend = {backend!r}").error is None
    yield run_cell
    InteractiveShell.clear_instance()


def test_loading_is_light():
    code = """
import sys, psutil
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_line_magic("load_ext", "cudadbg")
heavy = {"numpy", "cuda", "llvmlite", "matplotlib", "ipywidgets", "anywidget"} & set(sys.modules)
print(sorted(heavy), psutil.Process().children(), bool(shell.find_cell_magic("cuda")))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.stdout == "[] [] True\n"


def test_a_program_takes_arguments_and_input_and_cu_is_the_same(run):
    assert run(f"%%cuda --args \"echo 'a b'\" -- -c\n{PROGRAM}").out == "started\n[a b]\n[-c]\nvalue 0\n"
    assert "sum 7\n" in run(f'%%cu --args sum --stdin "3\\n4"\n{PROGRAM}').out
    cell = run(f"%%cuda --args sum\n{PROGRAM}")
    assert "sum 0\n" in cell.out and "--stdin" in cell.err


def test_a_hang_is_shown_and_can_be_looked_into(run, tmp_path):
    cell = run(f"%%cuda --json 'my report.json' -- hang\n{PROGRAM}")
    assert cell.error is None and "HUNG" in cell.err
    assert json.loads((tmp_path / "my report.json").read_text())["cause"]["lines"][0] == WAITING_LINE
    assert cudadbg.last().verdict == "hung"
    assert "cell.cu" in run("%cuda info threads block 1").out
    assert "wait_for" in run("%cuda where").out


def test_an_answer_says_when_it_is_not_about_the_latest_code(run):
    run(f"%%cuda -- hang\n{PROGRAM}")
    first = run("%cuda where").out
    assert first.startswith("[block")
    assert isinstance(run("%%cuda\nint main() { oops }").error, cudadbg.CompileError)
    assert run("%cuda where").out == f"The latest code did not compile, so this is about an earlier run.\n{first}"
    assert run(f"%%cuda\n{KERNELS}").error is None
    assert run("%cuda info kernels").out.startswith("The latest code has not run, so")
    run(f"%%cuda -- hang\n{PROGRAM}")
    assert run("%cuda where").out.startswith("[block")


def test_a_saved_report_is_loaded_and_looked_into(run, tmp_path):
    run(f"%%cuda --json 'their hang.json' --html hang.html -- hang\n{PROGRAM}")
    theirs = run("%cuda where").out
    run(f"%%cuda\n{PROGRAM}")
    for line, complaint in {"": "one file", "gone.json": "No such file", "hang.html": "not a cudadbg report"}.items():
        assert complaint in str(run(f"%cuda load {line}").error)
    assert cudadbg.last().verdict == "finished"
    assert "HUNG" in run("%cuda load 'their hang.json'").err
    assert (cudadbg.last().verdict, run("%cuda where").out) == ("hung", theirs)


def test_without_probes_a_deadline_still_ends_a_hang(run):
    run(f"%%cuda --no-instrument --timeout 0.5 -- hang\n{PROGRAM}")
    assert cudadbg.last().verdict in ("timeout", "hung")
    assert {group["state"] for group in cudadbg.last().threads()} == {"unknown"}


def test_kernels_appear_by_name_and_a_new_cell_replaces_them(run):
    assert "scale, " in run(f"%%cuda\n{KERNELS}").out
    run("import numpy as np; x = np.ones(1, 'f4'); old = scale")
    run("%%cuda\n// int main() {}\n__global__ void scale(float *x, int n) { *x += n; }")
    assert run("old[1, 1](x, 1); scale[1, 1](x, 10); float(x[0])").value == 12


def test_a_kernel_that_hides_a_python_name_says_so_once(run):
    code = "%%cuda\n__global__ void sum() {}\n__global__ void data() {}\n__global__ void other() {}"
    run("data = 1")
    assert sorted(re.findall(r"In Python, (\w+) now", run(code).out)) == ["data", "sum"]
    assert "In Python" not in run(code).out


def test_run_takes_a_file(run, program):
    assert run(f"%cuda run '{program}' -- echo x").out == "started\n[x]\nvalue 0\n"


@pytest.mark.parametrize("tail", ["", "\nint main() {}"], ids=["kernels", "program"])
def test_a_compile_error_has_the_cells_line_and_no_traceback(run, tail):
    cell = run("%%cuda\n\n\n__global__ void k() { oops; }" + tail)
    assert isinstance(cell.error, cudadbg.CompileError)
    assert re.search(r"cell\.cu[(:]3\b", cell.out) and "Traceback" not in cell.out and ".py" not in cell.out


def test_a_cell_as_people_paste_it_keeps_its_lines(run):
    lines = [
        "",
        "#include <stdio.h>",
        "// naïve 行列",
        "__global__ void spin(volatile int *f) {",
        "\twhile (!*f) {}",
        "}",
        "int main() {",
    ]
    lines += ['int *f; cudaMalloc(&f, 4); cudaMemset(f, 0, 4); puts("é$HOME{x}%d");', "spin<<<1, 1", ">>> (f);"]
    cell = run("\n%%cuda \r\n" + "\r\n".join([*lines, "cudaDeviceSynchronize(); }"]))
    assert cell.out == "é$HOME{x}%d\n", cell
    assert cudadbg.last().cause.lines[0] == 5
    assert run(">>> 1 + 1").value == 2


@pytest.mark.parametrize("tail", ["", "\nint main() {}"], ids=["kernels", "program"])
def test_a_character_from_a_web_page_is_named_with_its_line(run, tail):
    error = run("%%cuda\n__global__ void k(int *x) {\n  *x = 2 \N{EN DASH} 1;\n}" + tail).error
    assert re.search(r"(?is)(line |cell\.cu[(:])2\b.*EN DASH", str(error))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("%%cuda --bogus\nint main() {}", "--bogus"),
        ('%%cuda -c "-O3\nint main() {}', "quotation"),
        ("%%cuda -t\n__global__ void k() {}", "no main()"),
        ("%%cuda \N{EN DASH}t\nint main() {}", "EN DASH"),
        ("%%cuda -c \u201c-O3 -DX\u201d\nint main() {}", "QUOTATION MARK"),
        ("%%cuda -c \u201c-O3\u201d\nint main() {}", "QUOTATION MARK"),
        ("%%cuda --json r --html ./r\nint main() {}", "same file"),
        ("%cuda run no/such.cu", "no/such.cu"),
        ("%cuda dance", "info, where, run"),
        ("%%cuda_group_save -n notes.txt -g g\nx", ".cu"),
        ("%%cuda_group_save -n ../a.h -g g\nx", "'..'"),
        ("%%cuda_group_save -n a.h\nx", "--group"),
        ("%cuda_group_run -g nope", "no group 'nope'"),
    ],
)
def test_a_wrong_line_gets_one_message(run, code, message):
    cell = run(code)
    assert isinstance(cell.error, cudadbg.UsageError)
    assert message in cell.out and len(cell.out.splitlines()) == 1


def test_every_magic_has_help(run):
    for magic, word in [
        ("%%cuda", "--no-instrument"),
        ("%%cu", "old name"),
        ("%cuda", "info threads"),
        ("%%cuda_group_save", "--name"),
        ("%cuda_group_run", "--profiler-args"),
        ("%cuda_group_delete", "--group"),
    ]:
        assert word in run(f"{magic}?").out
        cell = run(f"{magic} --help" + "\nx" * magic.startswith("%%"))
        assert cell.error is None and "cuda" in cell.out


def test_defaults_come_from_config_or_set_defaults_and_the_line_wins(run):
    run("%config CudaMagics.compiler_args = '-DN=2'")
    assert run(f"%%cuda\n{HELLO}").out == "hello 2\n"
    assert run(f'%%cuda -c "--optimize 3 -DN=3"\n{HELLO}').out == "hello 3\n"
    run(
        "import cudadbg; cudadbg.set_defaults(compiler_args='--optimize 3 -DN=3'); cudadbg.set_defaults(profiler='ncu')"
    )
    assert run(f"%%cuda\n{HELLO}").out == "hello 3\n"
    assert run(f'%%cuda --compiler "--optimize 3 -DN=3"\n{HELLO}').out == "hello 3\n"


def test_nvcc4jupyters_own_settings_do_no_harm(run):
    assert run("%config NVCCPlugin.wd = './work'\n%reload_ext cudadbg").error is None
    assert run(f"%%cuda\n{HELLO}").out == "hello 1\n"


def test_groups_are_built_with_the_shared_one_and_the_diagnosis_names_the_file(run):
    run('%%cuda_group_save --group shared --name "say.h"\n#define WORD 5\nvoid say(int);')
    run('%%cuda_group_save -g shared -n say.cu\n#include <stdio.h>\nvoid say(int n) { printf("%d\\n", n); }')
    run("%%cuda_group_save -g g -n spin.h\n__global__ void spin(volatile int *f);")
    run("%%cuda_group_save -g g -n spin.cu\n__global__ void spin(volatile int *f) {\n  while (!*f) {}\n}")
    run("""%%cuda_group_save -g g -n main.cu
#include "say.h"
#include "spin.h"
int main() { say(WORD); int *f; cudaMalloc(&f, 4); cudaMemset(f, 0, 4);
  spin<<<1, 1>>>(f); cudaDeviceSynchronize(); }""")
    assert run('%cuda_group_run --group "g"').out == "5\n"
    assert (cudadbg.last().cause.files[0], cudadbg.last().cause.lines[0]) == ("spin.cu", 2)
    uses_shared = '%%cuda\n#include "say.h"\n__global__ void k(int *x) { *x = WORD; }'
    assert run(uses_shared).error is None
    run("%cuda_group_delete -g shared")
    assert "say.h" in str(run(uses_shared).error)


def test_timeit_replaces_the_output_and_wins_over_profile(run):
    cell = run(f"%%cuda -t -p\n{HELLO}")
    assert re.fullmatch(r".* per loop \(mean .* of 7 runs, 1 loop each\)\n", cell.out)
    cell = run(f"%%cuda -t -- hang\n{PROGRAM}")
    assert cell.out == "started\n" and "HUNG" in cell.err


@pytest.mark.parametrize("line", ['cuda -p -l nsys -a "profile --stats=true"', "cu -p -l nsys -a profile --stats=true"])
def test_profile_runs_the_tool_on_the_plain_build_or_says_why_not(run, backend, tmp_path, monkeypatch, line):
    tool = tmp_path / "nsys"
    tool.write_text('#!/bin/sh\necho "profiler got $1 $2"\nexec "$3"\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    cell = run(f"%%{line}\n{HELLO}")
    if backend == "gpu":
        assert cell.out == "profiler got profile --stats=true\nhello 1\n"
    else:
        assert cell.out == "hello 1\n" and "nsys needs the GPU back end" in cell.err
