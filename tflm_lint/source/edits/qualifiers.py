"""Adds `alignas(16)`, `const` or `static` to a declaration."""

import re
from collections.abc import Iterator

from tflm_lint.core.spans import Span
from tflm_lint.source.constants import Constants
from tflm_lint.source.cpp.calls import call_around
from tflm_lint.source.cpp.declarations import (
    Declaration,
    declarations_in,
    declared_by,
    function_name,
)
from tflm_lint.source.cpp.project import Project, is_header, name_of
from tflm_lint.source.cpp.syntax import Node
from tflm_lint.source.edits.patch import NoEditError, Patch, Replacement, insertion, outdated
from tflm_lint.source.interpreters import parameters_for
from tflm_lint.vocabulary import ARENA_ALIGNMENT

_REQUEST = re.compile(r"\b(?:alignas|_Alignas|_*aligned_*|_*[A-Z_]*ALIGN\w*)\s*\(\s*([^()]*?)\s*\)")
_PLACEMENT = re.compile(r"\bsection\b|@|\b(?!\w*ALIGN)_*[A-Z][A-Z\d_]{2,}\b")
_READS = re.compile(r"GetModel|Verif|memcmp|[pP]rintf$")
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")


def asks_for_alignment(variable: Declaration) -> bool:
    """It may do so in the directives before it."""
    file = variable.file
    previous = len(file.parsed_text[: variable.start].rstrip())
    written = re.sub(r"#\s*include.*", "", file.code[previous : variable.written.end])
    return "align" in written.replace(name_of(variable), "").lower()


def aligned(project: Project, variable: Declaration) -> Patch:
    name = _alone(variable)
    if requests := list(_requests(variable)):
        # C++ wants every declaration that has `alignas` to agree.
        visible = () if variable.block else project.visible_from(variable.file)
        others = (d for file in visible for d in declarations_in(file, name) if d.has("extern"))
        requests += [r for other in others if other != variable for r in _requests(other)]
        return Patch(
            f"raise the alignment of `{name}` to {ARENA_ALIGNMENT} in {variable.file.path}",
            tuple(requests),
        )
    keyword = _alignment_keyword(project, variable)
    return Patch(
        f"put `{keyword}` before the declaration of `{name}` in {variable.file.path}",
        (insertion(variable.file, variable.start, f"{keyword} "),),
    )


def _requests(variable: Declaration) -> Iterator[Replacement]:
    """Each alignment that it asks for, raised."""
    written = variable.written
    for request in _REQUEST.finditer(variable.file.code, written.start, written.end):
        if not request[1].isdigit():
            raise NoEditError(f"`{request[0]}` at {variable.node.place} is not a plain number")
        if int(request[1]) >= ARENA_ALIGNMENT:
            raise outdated(f"the alignment of `{name_of(variable)}` at {variable.node.place}")
        yield Replacement(variable.file, Span(*request.span(1)), str(ARENA_ALIGNMENT))


def _alignment_keyword(project: Project, variable: Declaration) -> str:
    """C knows `alignas` only with a header, and C++ does not know `_Alignas`."""
    file = variable.file
    if file.path.suffix == ".c":
        return f"_Alignas({ARENA_ALIGNMENT})"
    if is_header(file) and not variable.is_member:
        paths = project.tree.every_file_holding(file.path.name)
        c_files = (project.file(path) for path in paths if path.suffix == ".c")
        if any(c_file and file in project.visible_from(c_file) for c_file in c_files):
            return f"__attribute__((aligned({ARENA_ALIGNMENT})))"
    return f"alignas({ARENA_ALIGNMENT})"


def made_const(project: Project, variable: Declaration) -> Patch:
    name, file = _alone(variable), variable.file
    if variable.has("const", "constexpr"):
        raise NoEditError(f"`{name}` at {variable.node.place} is `const` already")
    written = re.sub(
        r"\[[^\[\]]*\]|<.*>", "", file.code[variable.written.start : variable.written.end]
    )
    if placed := _PLACEMENT.search(written.replace(name, "")):
        raise NoEditError(f"`{placed[0]}` at {variable.node.place} may put it in RAM on purpose")
    declarations = []
    for other, span in project.uses(variable):
        node = other.name_at(span)
        if declared := node and declared_by(node):
            declarations.append(declared)
        elif not (node and _only_reads(project, node)):
            raise NoEditError(f"the code at {other.place(span.start)} may write to `{name}`")
    # In C++, `const` hides a variable from other files unless it is declared `extern`.
    visible = project.visible_from(file)
    is_hidden = declarations and not any(d.file in visible for d in declarations)
    needs_extern = is_hidden and file.path.suffix != ".c" and not variable.has("extern")
    return Patch(
        f"declare `{name}` as `const` in {file.path}",
        (
            _before_type(variable, "extern const " if needs_extern else "const "),
            *(
                _before_type(other, "const ")
                for other in declarations
                if not other.has("const") and _alone(other)
            ),
        ),
    )


def _before_type(variable: Declaration, text: str) -> Replacement:
    type_ = variable.statement.field("type") or variable.statement
    return insertion(variable.file, type_.span.start, text)


def _only_reads(project: Project, name: Node) -> bool:
    """Whether this use of an array would still compile, and do the same, were the array `const`."""
    assignment = name.enclosing("assignment_expression", "update_expression")
    target = assignment and (assignment.field("left") or assignment)
    if target and target.holds(name.file, name.span):
        return False
    seen = project.variables(name)
    if name.enclosing("sizeof_expression") or (seen and all(each.has("const") for each in seen)):
        return True
    if call := call_around(name):
        index = call.index_of(name) or 0
        parameters = parameters_for(project, call, index)
        if parameters:
            return all(parameter.has("const") for parameter in parameters)
        if _READS.search(call.name) or (call.name == "memcpy" and index == 1):
            return True
    holder = name.enclosing("declaration")
    return bool(holder and not call and re.search(r"\bconst\b[^=]*\*[^=]*=", holder.code))


def made_static(constants: Constants, variable: Declaration) -> Patch:
    name, place = _alone(variable), variable.node.place
    if variable.has("static") or not variable.block:
        raise outdated(f"`{name}` at {place}")
    if variable.is_parameter or variable.statement.raw.has_error:
        raise NoEditError(f"`{name}` at {place} is not a plain local variable")
    if variable.statement.enclosing(*_LOOPS):
        raise NoEditError(f"`{name}` at {place} is made anew in a loop")
    if variable.dimension and not constants.values(variable.dimension):
        raise NoEditError(f"the size of `{name}` at {place} is not a constant")
    _check_runs_once(variable)
    return Patch(
        f"declare `{name}` as `static` in {variable.file.path}",
        (insertion(variable.file, variable.statement.span.start, "static "),),
    )


def _check_runs_once(variable: Declaration) -> None:
    """A static is one for all its function's callers, and an object is constructed only once."""
    name = function_name(variable.node) or ""
    uses = [
        node for node in variable.file.mentions(re.escape(name)) if name and not declared_by(node)
    ]
    is_repeated = name == "loop" or any(use.enclosing(*_LOOPS) for use in uses)
    if len(uses) > 1 or (is_repeated and not variable.is_array):
        raise NoEditError(f"`{name}` may run more than once, and all would share one static")


def _alone(variable: Declaration) -> str:
    """Its name. A specifier would apply to all the names of its statement, or to one branch."""
    name, file = name_of(variable), variable.file
    if not variable.is_alone:
        raise NoEditError(f"`{name}` shares its declaration at {variable.node.place}")
    if file.conditions_at(variable.start) != file.conditions_at(variable.statement.span.end - 1):
        raise NoEditError(f"an `#if` splits the declaration of `{name}` at {variable.node.place}")
    return name
