import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudadbg._probe.rewrite import probe_module
from cudadbg._ptx.flow import FlowGraph
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import Address, Imm, PtxError, Reg
from cudadbg._ptx.parse import parse

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
MODULE = f"""{HEADER}
.global .align 4 .u32 flags[4] = {{1, 2}};
.func (.param .b32 result) take(.param .b64 lock)
{{
    .reg .b64 %rd<2>; .reg .b32 %r<2>; .reg .pred %p<2>;
    ld.param.u64 %rd1, [lock];
again:
    .loc 1 4 5
    atom.cas.b32 %r1, [%rd1+4], 0, 1;  // a comment; with {{ in it
    setp.ne.s32 %p1, %r1, 0;
    @%p1 bra again;
    st.param.b32 [result], %r1;
    ret;
}}
.visible .entry kernel(.param .u64 x, .param .u32 n) .maxntid 64, 1, 1
{{
    .reg .b64 %rd<3>; .reg .b32 %r<5>; .reg .pred %p<2>;
    .shared .align 8 .b64 full;
    ld.param.u64 %rd1, [x]; ld.param.u32 %r2, [n]; mov.u32 %r1, %tid.x;
top:
    {{ .param .b64 a; .param .b32 b; st.param.b64 [a], %rd1; call.uni (b), take, (a); ld.param.b32 %r3, [b]; }}
    {{ .reg .pred p; wait: mbarrier.try_wait.parity.shared.b64 p, [full], 0; @!p bra wait; }}
    shfl.sync.down.b32 %r4|%p0, %r1, 1, 31, %r2;
    bar.sync 1, 64;
    add.s32 %r1, %r1, 32; setp.lt.s32 %p1, %r1, %r2;
    @%p1 bra top;
tail:
    st.global.v2.u32 [%rd1], {{%r1, %r3}};
    add.s32 %r1, %r1, -1; setp.gt.s32 %p1, %r1, 0;
    @%p1 bra tail;
    ret;
}}
.file 1 "a b.cu"
"""
TOKENS = re.findall(r"\s+|[\w%$]+|.", MODULE)
# Raise this to fuzz.
EXAMPLES = settings(max_examples=int(os.environ.get("CUDADBG_EXAMPLES", 300)), derandomize=True, deadline=None)


def test_instructions_keep_their_operands_guards_and_lines():
    module = parse(MODULE)
    _, swap, _, branch, *_ = module.functions["take"].instructions
    assert (swap.opcode, swap.loc.line, module.files[swap.loc.file]) == ("atom.cas.b32", 4, "a b.cu")
    assert swap.operands == (Reg("%r1"), Address(Reg("%rd1"), 4), Imm(0), Imm(1))
    assert branch.guard == Reg("%p1")
    assert module.variables["flags"].initialiser == (Imm(1), Imm(2))


def test_a_loop_in_inline_assembly_is_found_inside_the_one_around_it():
    loops = FlowGraph(parse(MODULE, landings=True).functions["kernel"]).loops
    assert [loop.depth for loop in loops] == [1, 1, 2]


@pytest.mark.parametrize("text", ["{", f"{HEADER}.entry k() {{ ret;", f"{HEADER}.entry k() {{ @%p ret; }}"])
def test_broken_text_is_refused(text):
    with pytest.raises(PtxError):
        parse(text)


@EXAMPLES
@given(
    st.lists(
        st.tuples(st.integers(0, len(TOKENS) - 1), st.sampled_from(["", *TOKENS]) | st.text(max_size=3)), max_size=4
    )
)
def test_damaged_ptx_is_probed_or_comes_back_unchanged_with_a_note(damage):
    tokens = list(TOKENS)
    for index, token in damage:
        tokens[index] = token
    module = probe_module(text := "".join(tokens))
    if module.notes:
        assert module.ptx == text
    else:
        assert parse(module.ptx).functions.keys() == parse(text).functions.keys()


@EXAMPLES
@given(st.lists(st.tuples(st.integers(0, 7), st.booleans()), min_size=8, max_size=8))
def test_every_cycle_of_any_graph_is_in_a_loop_and_dominators_block_every_path(branches):
    body = "".join(f"L{at}: {'@%p ' * guarded}bra L{to};\n" for at, (to, guarded) in enumerate(branches))
    graph = FlowGraph(parse(f"{HEADER}.entry k() {{ .reg .pred %p;\n{body} ret; }}", landings=True).functions["k"])
    for block in graph.order:
        assert (block in graph.loop_of) == (block in reachable(graph.successors(block), graph.successors))
        without = graph.reachable_from([0], stop=block.__eq__)
        assert {each for each in graph.order if graph.dominates(block, each)} == {block, *set(graph.order) - without}
