"""Values, in a program that is stopped and in a report."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from debugger_support import LINE, value
from hypothesis import given, settings
from hypothesis import strategies as st

import cudadbg

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "debugger"


@pytest.fixture(scope="module")
def stopped(program):
    with cudadbg.debug(program, args="tour") as debugger:
        debugger.execute(f"break {LINE['branch']} if i == 101")
        debugger.execute("run")
        yield debugger


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("i", "101"),
        ("sum", "612"),
        ("point", "{id = 7, at = {0.5, -1}, flags = 5, colour = GREEN}"),
        ("point.at[1] * 2 + point.flags", "3"),
        ("point.colour == GREEN && !RED", "true"),
        ("(&point)->id", "7"),
        ("small", "1.5"),
        ("brain * 2", "-5"),
        ("vector", "{x = 101, y = 0.100000001, z = 2, w = 3}"),
        ("(double)vector.y", "0.10000000149011612"),
        ("*(float2 *)&vector.z", "{x = 2, y = 3}"),
        ("word[1]", r"10 '\n'"),
        ("threadIdx", "{x = 37, y = 0, z = 0}"),
        ("blockIdx.x * blockDim.x + gridDim.x + warpSize", "98"),
        ("tile[0][1]@3", "{396, 402, 408}"),
        ("((@shared float *)tile)[33]", "588"),
        ("data[100]@20", "{0 <repeats 20 times>}"),
        ("&data[3] - data", "3"),
        ("/x i", "0x65"),
        ("/x -i", "0xffffff9b"),
        ("/t point.id", "111"),
        ("/c i", "101 'e'"),
        ("/x tile[0][0]@2", "{0x186, 0x18c}"),
        ("-7 / 2", "-3"),
        ("-7 % 2", "-1"),
        ("-1 < 1u", "false"),
        ("threadIdx.x - 38", "4294967295"),
        ("2147483647 + 1", "-2147483648"),
        ("1ll << 40", "1099511627776"),
        ("(unsigned char)300 + 010 + 0x10", "68"),
        ("1 / 2.0f", "0.5"),
        ("(half)0.1", "0.099976"),
        ("i > 3 ? 1.5 : 2", "1.5"),
        ("sizeof(Point) + sizeof tile", "276"),
        ("static_cast<int>(-2.9)", "-2"),
        ("0 && *(int *)0", "false"),
        ("total", "0"),
    ],
)
def test_an_expression_means_what_it_does_in_c(stopped, expression, answer):
    assert value(stopped, expression) == answer


def test_pointers_and_types(stopped):
    assert value(stopped, "data").startswith("(int *) 0x")
    assert value(stopped, "word").endswith(r' "a\n"')
    assert stopped.execute("whatis tile") == "type = float [2][32]"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("print nobody", 'No symbol "nobody" in current context.'),
        ("print pass", 'No symbol "pass"'),
        ("print point.z", "no member named z"),
        ("print data[128]", "Cannot access memory at address 0x"),
        ("print *(int *)0", "Cannot access memory at address 0x0"),
        ("print i +", "syntax error"),
        ("print (i", "syntax error"),
        ("print i = 3", "cannot change the program"),
        ("print i / 0", "Division by zero"),
        ("print *i", "Cannot take the contents"),
        ("print point + 1", "not a number"),
        ("print i@3", "Only values in memory"),
        ("print data[0]@-1", "must be positive"),
        ("print __import__('os').system('true')", "cannot call a function"),
        ("print " + "(" * 90 + "1" + ")" * 90, "nested"),
        ("print " + "1+" * 5000 + "1", "at most"),
        ("print 99999999999999999999999", "too large"),
        ("print/q i", "Undefined output format"),
        ("print i across everything", "warp, block or grid"),
        ("print point across warp", "Name one part"),
        ("print", "Argument required"),
        ("break 3", "No device code at line 3 of program.cu. The next is at line 11."),
        ("break 9999", "No device code at line 9999"),
        ("break other.cu:11", "No source file named other.cu"),
        ("break nowhere", 'Function "nowhere" not defined'),
        ("break main", "host code"),
        ("break twice if nobody", 'No symbol "nobody"'),
        ("watch sum", "Only global memory and the block's shared memory"),
        ("delete 77", "No breakpoint number 77"),
        ("cuda thread 64", "There is no thread 64"),
        ("up", "Initial frame selected"),
        ("finish", "outermost frame"),
        ("frobnicate", 'Undefined command: "frobnicate"'),
    ],
    ids=lambda text: text[:30],
)
def test_bad_input_gets_one_line_and_the_debugger_goes_on(stopped, command, words):
    try:
        answer = stopped.execute(command)
    except cudadbg.UsageError as error:
        answer = str(error)
    assert words in answer
    assert "\n" not in answer
    assert value(stopped, "i") == "101"


LEAVES = st.sampled_from(
    [
        "i",
        "sum",
        "-i",
        "threadIdx.x",
        "3",
        "0",
        "1ull",
        "0.1f",
        "2.5",
        "small",
        "brain",
        "vector.y",
        "tile[1][i % 32]",
        "point.flags",
    ]
)
OPERATORS = st.sampled_from(["+", "-", "*", "/", "%", "<<", ">>", "<", "<=", "==", "!=", "&", "|", "^", "&&", "||"])
PREFIXES = st.sampled_from(["-", "!", "~", "(short)", "(unsigned char)", "(float)", "(long)", "(half)", "(bool)"])
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, OPERATORS, inner),
        st.builds("({} {})".format, PREFIXES, inner),
        st.builds("({} ? {} : {})".format, inner, inner, inner),
    ),
    max_leaves=6,
)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(EXPRESSIONS)
def test_the_native_evaluator_agrees_with_print(stopped, expression):
    try:
        printed = float(value(stopped, f"(double){expression}"))
    except cudadbg.UsageError as error:
        assert "takes integers" in str(error) or stopped.across(expression, "warp").mask[5]
    else:
        np.testing.assert_equal(stopped.across(f"(double){expression}", "warp")[5], printed)


def test_a_value_across_threads(stopped):
    assert stopped.execute("print i / 48 across block").splitlines()[1:] == [
        "Value  Count  Threads",
        "1         32  0-31",
        "2         32  32-63",
    ]
    assert "<exited>     64  all of block 0" in stopped.execute("print i % 2 across grid")
    assert stopped.across("sum", "warp").tolist() == [6 * i + 6 for i in range(96, 128)]
    assert stopped.across("vector.x").dtype == np.float32
    # Block 0 went past the condition, and has exited.
    assert stopped.across("i", "grid").tolist() == [[None] * 64, list(range(64, 128))]
    assert stopped.across("data[threadIdx.x * 4]").count() == 32
    assert stopped.array("tile").tolist() == (6 * np.arange(64, 128) + 6).reshape(2, 32).tolist()


def test_values_agree_with_printf():
    """A sample of the benchmark. It comes last, since a process has one debugger."""
    agreed, values, unknown, wrong = runpy.run_path(str(BENCHMARK / "agreement.py"))["compare"](
        BENCHMARK / "programs" / "control_flow.cu"
    )
    assert (wrong, unknown) == ([], [])
    assert len(agreed) >= 18
    assert values >= 400
