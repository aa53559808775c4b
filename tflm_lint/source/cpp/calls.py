"""Calls, constructions and lists of initial values: whatever has arguments."""

import re
from dataclasses import dataclass
from functools import cached_property

from tflm_lint.source.cpp.syntax import Node

# `Interpreter i(model, resolver, arena, size);` parses as a function with four parameters.
LISTS = ("argument_list", "initializer_list", "parameter_list")
_LIMITS = ("compound_statement", "field_declaration_list")
_CAST = re.compile(r"(?:static|reinterpret|const)_cast\b")
_TEMPLATE_ARGUMENTS = re.compile(r"<.*>", re.DOTALL)


@dataclass(frozen=True)
class Call:
    """A list of arguments, and what it is given to."""

    node: Node  # the list

    @cached_property
    def head(self) -> str:
        """The callee, or the type and the name of what is constructed."""
        owner = self.node.parent
        if owner and owner.kind in ("init_declarator", "function_declarator"):
            owner = owner.parent
        start = (owner or self.node).span.start
        return self.node.file.parsed_text[start : self.node.span.start].strip()

    @property
    def name(self) -> str:
        words = re.findall(r"\w+", _TEMPLATE_ARGUMENTS.sub("", self.head))
        return words[-1] if words else ""

    @cached_property
    def arguments(self) -> list[Node]:
        if self.node.kind != "parameter_list":
            return [
                child.field("value") or child if child.kind == "initializer_pair" else child
                for child in self.node.children
            ]
        return [self.node.file.expression(child.span) or child for child in self.node.children]

    @property
    def is_prototype(self) -> bool:
        """Whether it declares a function after all: its list begins with a type and a name."""
        children = self.node.children if self.node.kind == "parameter_list" else []
        return any(
            re.fullmatch(r"(?s).*[\w*&>]\s+[*&]*\w+(?:\s*=.*)?", c.code) for c in children[:2]
        )

    def index_of(self, node: Node) -> int | None:
        spans = enumerate(self.node.children)
        return next((n for n, child in spans if child.holds(node.file, node.span)), None)


def call_around(node: Node) -> Call | None:
    """The innermost call that has `node` in an argument. A cast or `sizeof` is no call."""
    for parent in node.ancestors():
        if parent.kind in _LIMITS:
            break
        if parent.kind in LISTS:
            call = Call(parent)
            if not _CAST.match(call.head) and call.name != "sizeof" and call.head:
                return call
    return None


def call_of(name: Node) -> Call | None:
    """The call of the function `name`, or the construction of the type or variable `name`."""
    for parent in name.ancestors():
        if parent.kind in (*_LIMITS, "argument_list", "parameter_list"):
            break
        inner = parent.field("declarator") if parent.kind == "declaration" else parent
        lists = [child for child in (inner.children if inner else ()) if child.kind in LISTS]
        if lists and lists[0].span.start >= name.span.end:
            return Call(lists[0])
        if parent.kind in ("declaration", "field_declaration", "expression_statement"):
            break
    return None


def variable_in(expression: Node) -> Node | None:
    """The name of the variable that `*p`, `&a[0]`, `(T*)s.a` or `a.data()` stands for."""
    node: Node | None = expression
    while node and node.kind not in ("identifier", "field_identifier", "type_identifier"):
        node = _operand(node)
    return node


def _operand(node: Node) -> Node | None:
    if node.kind == "call_expression":
        function, arguments = node.field("function"), node.field("arguments")
        if function and arguments and _CAST.match(function.code) and arguments.children:
            return arguments.children[0]
        member = function.field("field") if function else None
        is_view = function and member and member.code in ("data", "get")
        return function.field("argument") if function and is_view else None
    if node.kind == "parenthesized_expression":
        return next(iter(node.children), None)
    fields = {
        "cast_expression": "value",
        "field_expression": "field",
        "pointer_expression": "argument",
        "qualified_identifier": "name",
        "subscript_expression": "argument",
    }
    return node.field(fields[node.kind]) if node.kind in fields else None
