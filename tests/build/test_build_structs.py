import pytest

from cudadbg._artifacts import SourceFile
from cudadbg._build.declarations import Declarations
from cudadbg._build.structs import Structs


def layout(text, type_="Queue const*"):
    sources = [SourceFile("a.cu", text)]
    struct = Structs(sources, Declarations(sources)).layout(type_)
    return struct and (struct.size, [(each.path, each.offset, each.count) for each in struct.members])


def test_members_are_laid_out_past_methods_padding_and_inner_structs():
    text = """
    constexpr int kSlots = 3;
    class Mutex { cuda::atomic<int, cuda::thread_scope_device> state{0};
                  public: __device__ void lock() { for (;;) {} } };
    struct Queue { char open; volatile unsigned long long slots[kSlots]; static int count;
                   Mutex lock; int *p, last = 1; };
    """
    members = [("open", 0, 1), ("slots", 8, 3), ("lock.state", 32, 1), ("p", 40, 1), ("last", 48, 1)]
    assert layout(text) == (56, members)


@pytest.mark.parametrize(
    "odd", ["Unknown u;", "alignas(64) int a;", "int bits : 3;", "union { int a; };", "int (*f)();"]
)
def test_a_layout_stops_at_what_is_not_understood(odd):
    assert layout(f"struct Queue {{ int head; {odd} int tail; }};") == (None, [("head", 0, 1)])


@pytest.mark.parametrize("text", ["struct Queue : Base { int head; };", "struct Queue { int a; virtual void f(); };"])
def test_a_struct_with_hidden_bytes_has_no_layout(text):
    assert layout(text) is None
