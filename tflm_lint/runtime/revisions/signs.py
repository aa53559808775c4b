"""What shows in an image that its TFLM is older than the modelled revision."""

from typing import NamedTuple


class Sign(NamedTuple):
    """Symbols are patterns for the start of `Class::Member(types)`, without the namespace."""

    before: str  # when the change that it lacks was made upstream
    description: str
    has: tuple[str, ...] = ()
    lacks: str | None = None  # only beside a symbol that the linker would keep or drop with it
    text: str | None = None  # a message, which survives `strip` and LTO


_CONSTRUCTOR = r"MicroInterpreter::MicroInterpreter\("
# A function that only the modelled revision and later ones have, and its message.
CURRENT_SYMBOL = r"MicroInterpreterGraph::ResetVariableTensor\("
CURRENT_TEXT = "which is not a variable"

# The oldest first, and symbols before messages.
SIGNS = (
    Sign("July 2022", "it has a SimpleMemoryAllocator", ("SimpleMemoryAllocator::",)),
    Sign("2023", "its interpreter takes an ErrorReporter", (_CONSTRUCTOR + ".*ErrorReporter",)),
    Sign("June 2023", "it has an AllOpsResolver", ("AllOpsResolver::",)),
    Sign("October 2023", "it has no MicroInterpreterGraph", ("MicroGraph::InvokeSubgraph",)),
    Sign(
        "October 2023",
        "its interpreter has no preserve_all_tensors argument",
        (_CONSTRUCTOR + "(?!.*bool).*unsigned char",),
    ),
    # The reductions took new scratch buffers just before this virtual function came. Nothing calls
    # PrintMemoryPlan, so it shows that the linker keeps unused virtual functions.
    Sign(
        "February 2026",
        "it has no ResetVariableTensor()",
        ("GreedyMemoryPlanner::PrintMemoryPlan", "MicroInterpreterGraph::ResetVariableTensors"),
        lacks=CURRENT_SYMBOL,
    ),
    Sign(
        "February 2026", "its reductions keep their indices on the stack", ("kMaxNumberOf.*Axis",)
    ),
    Sign("September 2025", "it does not check for dynamic tensors", text="%df) failed to prepare"),
    Sign("March 2026", "it has an older allocator's messages", text="request exeeds limit"),
)
