"""Names, layouts and loops, from real -G builds."""

import dataclasses

import pytest

from cudadbg._artifacts import SourceFile
from cudadbg._build.kernels import build_kernels
from cudadbg._build.program import build_program
from cudadbg._cpu.cards import named_card
from cudadbg._options import Options
from cudadbg._symbols import layout, types
from cudadbg._symbols.module import symbols_of
from cudadbg._symbols.scopes import Memory, Register

SOURCE = """\
__device__ __forceinline__ bool below(int a, int b) { int gap = b - a; return gap > 0; }
__device__ __forceinline__ void wait_for(volatile int *flag, int target) {
    while (*flag != target) {}
}
struct Cursor { int at, end; };
__device__ int stop;
extern "C" __global__ void loops(volatile int *flag, int *out, int n, Cursor cursor) {
    int j = 0, sum = 0;
    for (int i = 0; i < n; i++) {
        while (below(j, n)) {
            out[j] = sum;
            sum += 2;
        }
        j = i;
        wait_for(flag, i);
    }
    unsigned char c = 0;
    do {
        c += 2;
    } while (c != 7 && !stop);
    while (true) {
        if (sum > 3)
            if (cursor.at == cursor.end) break;
        cursor.end++;
    }
}
enum Mode : short { OFF, ON = -5 };
struct Head { short tag; };
namespace q { template <class T, int N> struct Ring : Head { alignas(16) T slots[N][2]; }; }
typedef struct {
    unsigned low : 3, high : 7;
    float4 at;
    union { int whole; short halves[2]; };
    union { int i; float f; } either;
    q::Ring<Cursor, 3> ring;
    Mode mode;
} State;
__global__ void layouts(State *state, const __grid_constant__ Cursor cursor, float (*rows)[4]) {
    __shared__ State copy[2];
    copy[threadIdx.x] = *state;
    rows[0][0] = copy[cursor.at].ring.tag;
}
"""
LAYOUTS = "_Z7layoutsP5State6CursorPA4_f"


# The compiler has another back end from sm_100 on.
@pytest.fixture(scope="module", params=["program", "kernels", "sm_100"])
def module(request):
    card = dataclasses.replace(named_card("H100"), backend="cpu")
    if request.param == "program":
        return build_program([SourceFile("a.cu", SOURCE + "int main() {}\n")], Options(), card).modules[0]
    options = Options(arch="sm_100" if request.param == "sm_100" else None)
    return build_kernels(SourceFile("a.cu", SOURCE), options, card).module


def test_members_are_named_by_offset(module):
    symbols = symbols_of(module)
    state, cursor, rows = symbols.parameters(module.kernels[LAYOUTS])
    assert (state.name, cursor.name, rows.name, str(rows.declared)) == ("state", "cursor", "rows", "float (*) [4]")
    target = types.pointee(state.declared)
    wanted = {
        (0, 4): None,  # bit-fields
        (4, 4): None,  # padding
        (20, 4): ".at.y",
        (32, 4): ".whole",
        (34, 2): ".halves[1]",
        (36, 4): None,  # either member of a union
        (48, 2): ".ring.tag",
        (92, 4): ".ring.slots[1][1].end",
        (112, 2): ".mode",
    }
    assert {place: layout.path_at(target, *place) for place in wanted} == wanted
    members = {each.name: each for each in types.bare(target).members}
    assert (target.size, members["low"].bits, members["high"].bits) == (128, range(3), range(3, 10))
    assert types.bare(members["mode"].type).values == {"OFF": 0, "ON": -5}
    copy = symbols.variable(f"_ZZ{LAYOUTS[2:]}E4copy")
    assert (layout.path_at(copy.type, 128 + 16, 4), copy.locations[0].storage.space) == ("[1].at.x", "shared")


def test_a_function_has_its_scopes_inlined_calls_and_locations(module):
    body = symbols_of(module).function("loops").body
    calls = {each.function: each for each in body.walk() if each.called_from}
    assert {name: each.called_from.line for name, each in calls.items()} == {"below": 10, "wait_for": 15}
    assert [each.name for scope in calls["below"].walk() for each in scope.variables] == ["a", "b", "gap"]
    variables = {each.name: each for scope in body.walk() for each in scope.variables}
    assert any(isinstance(storage, Register) and span for storage, span in variables["sum"].locations)
    (cursor,) = variables["cursor"].locations
    assert isinstance(cursor.storage, Memory) and cursor.storage.space == "local"


def told(tested):
    return {each.name: each.assigned_on or each.is_assigned for each in tested}


@pytest.mark.parametrize(
    ("line", "header", "last", "tested", "is_complete"),
    [
        (14, 9, 15, {"i": (9,), "n": False}, True),
        (11, 10, 12, {"j": False, "n": False}, True),
        (3, 3, 3, {"flag": False, "target": False}, False),
        (19, 18, 20, {"c": (19,), "stop": False}, True),
        (24, 21, 24, {"sum": False, "cursor.at": False, "cursor.end": (24,)}, True),
    ],
)
def test_a_loop_has_its_lines_and_the_variables_that_end_it(module, line, header, last, tested, is_complete):
    loop = symbols_of(module).loop_at("a.cu", line)
    assert (loop.header, loop.lines[-1], told(loop.tested), loop.is_complete) == (header, last, tested, is_complete)


def test_a_line_has_the_variables_that_it_tests(module):
    symbols = symbols_of(module)
    assert told(symbols.variables_tested("a.cu", 22)) == {"sum": False}
    tested = {each.name: (str(each.type), each.is_private) for each in symbols.variables_tested("a.cu", 20)}
    assert tested == {"c": ("unsigned char", True), "stop": ("int", False)}
    assert symbols.loop_at("a.cu", 17) is None and symbols.loop_at("a.cu", 1) is None


def test_a_header_that_changed_since_the_build_gives_no_names(tmp_path):
    (tmp_path / "word.h").write_text("__global__ void clear(int *first) { *first = 0; }\n")
    source = SourceFile("a.cu", '#include "word.h"\n')
    module = build_kernels(source, Options(), named_card("H100"), include_dirs=[tmp_path]).module
    (tmp_path / "word.h").write_text("__global__ void clear(int *second) { *second = 0; }\n")
    (parameter,) = symbols_of(module).parameters(*module.kernels.values())
    assert (parameter.name, parameter.element) == ("arg0", "int32")
