import pytest

from cudadbg import UsageError
from cudadbg._frontend.options import Parser, add_run_options, checked_options, describe, parsed_options, split_words


def options_of(line, **defaults):
    parser = Parser(prog="test")
    add_run_options(parser)
    return parsed_options(parser.read(split_words(line, "the line")), **defaults)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('-c "-O3"', ("-O3",)),
        ("-c -O3 -c -DX", ("-O3", "-DX")),
        ('--compiler-args "--optimize 3"', ("--optimize", "3")),
        ('--compiler-args="-DA=1 -DB"', ("-DA=1", "-DB")),
        ("""-c "-I'my headers' -DX=$(id);" """, ("-Imy headers", "-DX=$(id);")),
        ("""-c "-DNAME='x' -DTWO='a b'" -c '-DMSG="hi"' """, ("-DNAME='x'", "-DTWO=a b", '-DMSG="hi"')),
    ],
)
def test_compiler_arguments_may_start_with_a_dash_and_are_never_expanded(line, expected):
    assert options_of(line).compiler_args == expected


def test_a_schedule_or_a_device_implies_the_cpu():
    assert [options_of(line).backend for line in ("", "--schedule serial", "--device t4")] == ["auto", "cpu", "cpu"]


def test_the_line_wins_over_defaults_that_would_conflict_with_it():
    assert options_of("--backend gpu", schedule="lockstep", timeout=2).backend == "gpu"
    assert options_of("--schedule lockstep", backend="gpu").backend == "cpu"
    assert options_of("--timeout 1", timeout=2).timeout == 1
    assert options_of("", instrument=False).instrument is False


def test_a_report_gets_neither_folders_nor_the_input():
    options = checked_options(compiler_args="-I/home/me/inc -L /opt/x/lib -DHALF=1/2", args="~/data/a.bin", stdin="pin")
    assert describe(options) == {"compiler_args": "-I.../inc -L .../lib -DHALF=1/2"}
    options = checked_options(compiler_args="-isystem/home/me/inc -I/home/me")
    assert describe(options) == {"compiler_args": "-isystem.../inc -I.../"}


@pytest.mark.parametrize(
    "given", ['-DKEY="abc"', "-D KEY=abc", "-DN=1,KEY=abc", "--define-macro=KEY=abc", "-Xcompiler -O2,-DKEY=abc"]
)
def test_a_report_gets_a_macros_value_only_if_it_is_a_number(given):
    shown = describe(checked_options(compiler_args=f"{given} -DTILE=16 -std=c++20"))["compiler_args"]
    assert "abc" not in shown and shown.endswith("=... -DTILE=16 -std=c++20")


@pytest.mark.parametrize("wrong", [{"timeout": "1"}, {"timeout": -1}, {"backend": "GPU"}, {"stdin": b""}, {"args": 3}])
def test_a_wrong_value_is_refused_by_name(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        checked_options(**wrong)
