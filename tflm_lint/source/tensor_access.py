"""As which types the source reads and writes a model's inputs and outputs."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tflm_lint.core.spans import Span
from tflm_lint.source.cpp.calls import variable_in
from tflm_lint.source.cpp.declarations import Declaration
from tflm_lint.source.cpp.project import Project, name_of
from tflm_lint.source.cpp.syntax import Node, SourceFile

# The members of `TfLitePtrUnion`, and the template arguments, that name a type.
_TYPES = {
    "f": "float32",
    "float": "float32",
    "f64": "float64",
    "b": "bool",
    "bool": "bool",
    "int8": "int8",
    "int8_t": "int8",
    "uint8": "uint8",
    "uint8_t": "uint8",
    "i16": "int16",
    "int16_t": "int16",
    "i32": "int32",
    "int32_t": "int32",
    "i64": "int64",
    "int64_t": "int64",
}
_ACCESS = re.compile(
    r"data\s*\.\s*(?P<member>\w+)"
    r"|(?:typed_(?P<role>in|out)put_tensor|GetTensorData)\s*<\s*(?P<type>\w+)\s*>"
)
_GETTER = re.compile(r"(?:\.|->)\s*(in|out)put(?:_tensor)?\s*\(\s*(\w+)\s*\)\s*\)*$")
_TESTS_TYPE = re.compile(r"(?:->|\.)\s*type\b|kTfLite(?:Float|U?Int)\d")
_CHOICES = ("if_statement", "switch_statement", "conditional_expression")
_PARTS = (
    *("field_expression", "parenthesized_expression", "qualified_identifier"),
    *("template_function", "template_method"),
)
_OFFSET = re.compile(r"\b(?:128|0x80|zero_?point)\b", re.IGNORECASE)


class Access(NamedTuple):
    """One place where the source takes an input or an output as some type."""

    role: str  # "input" or "output"
    number: int | None
    type: str
    file: SourceFile
    span: Span
    is_converted: bool  # between int8 and uint8, whose bytes are the same size


def types_named(file: SourceFile) -> set[str]:
    """The types of all its accesses, and perhaps more. This needs no parse."""
    if not any(_spelling(match) in _TYPES for match in _ACCESS.finditer(file.text)):
        return set()
    return {_TYPES[name] for m in _ACCESS.finditer(file.code) if (name := _spelling(m)) in _TYPES}


def accesses_in(
    project: Project, file: SourceFile, files: Sequence[SourceFile]
) -> Iterator[Access]:
    """Those that always run, and whose tensor is plain to see. `files` may assign that tensor."""
    for match in _ACCESS.finditer(file.code):
        span = Span(*match.span())
        if _spelling(match) not in _TYPES or file.parsed_text[span.start] == " ":
            continue
        node = file.node_at(Span.sized(span.start, 1))
        tensor = _tensor(project, node, match, files)
        if tensor and not _is_chosen(node) and not _is_recast(node, _TYPES[_spelling(match)]):
            statement = next((n for n in node.ancestors() if _is_statement(n)), node)
            type_ = _TYPES[_spelling(match)]
            yield Access(*tensor, type_, file, span, _is_converted(statement, type_))


def _spelling(match: re.Match[str]) -> str:
    return match["member"] or match["type"]


def _tensor(
    project: Project, node: Node, match: re.Match[str], files: Sequence[SourceFile]
) -> tuple[str, int | None] | None:
    if match["member"]:
        operand = node.parent.field("argument") if node.parent else None
    else:
        call = node.enclosing("call_expression")
        arguments = call.field("arguments") if call else None
        operand = next(iter(arguments.children), None) if arguments else None
    if operand is None:
        return None
    if match["role"]:
        return f"{match['role']}put", _index(operand.code)
    values = [operand]
    if name := variable_in(operand):
        values = [
            v for variable in project.variables(name) for v in _assigned(project, variable, files)
        ]
    getters = [_GETTER.search(v.code) for v in values if v.code not in ("nullptr", "NULL", "0")]
    found = {(f"{getter[1]}put", _index(getter[2])) if getter else None for getter in getters}
    return found.pop() if len(found) == 1 else None


def _index(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 6 else None


def _assigned(
    project: Project, variable: Declaration, files: Sequence[SourceFile]
) -> Iterator[Node]:
    yield from filter(None, [variable.value])
    for file in [variable.file] if variable.block else files:
        for name in file.mentions(re.escape(name_of(variable)) + r"(?=\s*=[^=])"):
            assignment = name.enclosing("assignment_expression")
            if assignment and variable in project.variables(name):
                yield from filter(None, [assignment.field("right")])


def _is_statement(node: Node) -> bool:
    return node.kind.endswith(("statement", "declaration"))


def _is_chosen(node: Node) -> bool:
    """Whether a test of the tensor's type, or the preprocessor, may keep it from running."""
    function = node.enclosing("function_definition")
    if function is None or function.enclosing("template_declaration"):
        return True
    file = node.file
    if any(not _is_guard(file, start) for start in file.conditions_at(node.span.start)):
        return True
    for parent in node.ancestors():
        condition = parent.field("condition") if parent.kind in _CHOICES else None
        if condition and (_TESTS_TYPE.search(condition.code) or _may_be_flag(parent)):
            return True
    # `if (input->type == kTfLiteInt8) { ...; return; }` leaves the rest to the other type.
    tests = (each for each in function.find(*_CHOICES) if each.span.end <= node.span.start)
    return any(_TESTS_TYPE.search(test.code) and _ACCESS.search(test.code) for test in tests)


def _is_guard(file: SourceFile, start: int) -> bool:
    return bool(re.compile(r"\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b").match(file.code, start))


def _may_be_flag(choice: Node) -> bool:
    """Whether its branches take tensors as different types, whatever it tests."""
    return len({_spelling(match) for match in _ACCESS.finditer(choice.code)}) > 1 and (
        choice.field("alternative") is not None or choice.kind == "switch_statement"
    )


def _is_recast(node: Node, type_: str) -> bool:
    """Whether the pointer stands only for an address, as in `memcpy` or a cast to another type."""
    outer = next((n for n in node.ancestors() if n.kind not in _PARTS), None)
    if outer and outer.kind == "call_expression":
        outer = outer.parent
    if outer is None or outer.kind in ("cast_expression", "binary_expression", "unary_expression"):
        return True
    owner = outer.parent if outer.kind == "argument_list" else None
    counted = re.search(r"sizeof\s*\(\s*(float|u?int\d+_t)\s*\)", owner.code) if owner else None
    if counted and _TYPES.get(counted[1]) == type_ and "int8" not in type_:
        return False  # `memcpy(input->data.f, samples, n * sizeof(float))` does copy floats
    return bool(
        owner and re.match(r"(?:std::)?(?:mem(?:cpy|set|move)|\w+_cast|\w*print\w*)\b", owner.code)
    )


def _is_converted(statement: Node, type_: str) -> bool:
    """`int8_t score = output->data.uint8[0];` gives the right value."""
    other = {"int8": r"\buint8_t\b", "uint8": r"\bint8_t\b"}.get(type_)
    return bool(other and (re.search(other, statement.code) or _OFFSET.search(statement.code)))
