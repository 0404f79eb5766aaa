"""An executable from plain nvcc, on a card."""

import subprocess

import pytest
from known_programs import CASES, PATHS

import cudadbg
from cudadbg._build.toolkit import find_toolkit
from cudadbg._gpu.card import find_card

pytestmark = pytest.mark.gpu

NAME = "score_groups"  # its barrier is beyond anyone else's reach


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    path, arch = tmp_path_factory.mktemp("built") / "app", find_card().arch
    machine_code_alone = ["-gencode", f"arch={arch.replace('sm', 'compute')},code={arch}"]
    subprocess.run([find_toolkit().tool("nvcc"), "-lineinfo", *machine_code_alone, PATHS[NAME], "-o", path], check=True)
    return path


def script(app, line):
    path = app.with_name("start")
    path.write_text(f"#!/bin/sh\n{line.format(app)}\n")
    path.chmod(0o755)
    return path


def test_a_hang_under_a_script_that_only_waits_is_proven(app):
    report = cudadbg.run(script(app, "{}; true"), timeout=10, check=False)
    assert (report.verdict, report.cause.kind) == ("hung", CASES[NAME]["cause"])


def test_a_hang_that_the_parent_goes_on_to_end_is_left_to_it(app):
    report = cudadbg.run(script(app, "timeout -s KILL 3 {} || echo instead"), check=False)
    assert (report.verdict, report.stdout) == ("finished", "instead\n")


def test_without_probes_a_dump_has_the_line(app):
    report = cudadbg.run(app, instrument=False, timeout=0.3, check=False)
    assert (report.verdict, report.cause) == ("timeout", None)
    assert {each["line"] for each in report.threads()} & set(CASES[NAME]["lines"])
