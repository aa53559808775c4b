"""What a name is declared as: a variable, a parameter, a type alias or a macro."""

import re
from dataclasses import dataclass

from tflm_lint.core.spans import Span
from tflm_lint.source.cpp.syntax import Node, SourceFile

_DECLARATORS = (
    *("array_declarator", "function_declarator", "init_declarator", "qualified_identifier"),
    *("parenthesized_declarator", "pointer_declarator", "reference_declarator"),
)
PARAMETERS = ("parameter_declaration", "optional_parameter_declaration")
_STATEMENTS = (
    *("declaration", "field_declaration", "function_definition", "type_definition"),
    *("alias_declaration", "enumerator", *PARAMETERS),
)
_SCOPES = ("namespace_definition", "class_specifier", "struct_specifier", "enum_specifier")
_ELEMENT_SIZES = {
    r"\b(?:char|byte|u?int8_t|u8|q7_t)\b": 1,
    r"\b(?:short|u?int16_t|u16)\b": 2,
    r"\b(?:long\s+long|u?int64_t|double|u64)\b": 8,
    r"\b(?:int|long|unsigned|u?int32_t|float|u32)\b": 4,
}


@dataclass(frozen=True)
class Macro:
    """A `#define` without parameters."""

    file: SourceFile
    name: Span
    body: Span

    @property
    def value(self) -> Node | None:
        return self.file.expression(self.body)


@dataclass(frozen=True)
class Declaration:
    """One declared name, and the statement that declares it."""

    node: Node  # the name
    statement: Node

    @property
    def file(self) -> SourceFile:
        return self.node.file

    @property
    def name(self) -> Span:
        return self.node.span

    @property
    def head(self) -> str:
        """The specifiers and the type, without attributes."""
        return self.file.parsed_text[self.statement.span.start : self.name.start]

    def has(self, *keywords: str) -> bool:
        return not set(keywords).isdisjoint(re.findall(r"\w+", self.head))

    @property
    def start(self) -> int:
        """Where the statement begins, with the attributes that lead it."""
        start, file = self.statement.span.start, self.file
        previous = len(file.parsed_text[:start].rstrip())
        previous = max([previous, *(d.span.end for d in file.directives if d.span.end <= start)])
        return start - len(file.code[previous:start].lstrip())

    @property
    def written(self) -> Span:
        """All that stands before the initial value, with the attributes."""
        return Span(self.start, self.value.span.start if self.value else self.statement.span.end)

    @property
    def value(self) -> Node | None:
        if initialised := self._declarator("init_declarator"):
            return initialised.field("value")
        return self.statement.field("default_value") or self.statement.field("value")

    @property
    def is_array(self) -> bool:
        return self._declarator("array_declarator") is not None or self._std_array() is not None

    @property
    def dimension(self) -> Node | None:
        if arguments := self._std_array():
            return self.file.expression(arguments[1].span)
        array = self._declarator("array_declarator")
        is_flat = array and array.parent and array.parent.kind != "array_declarator"
        return array.field("size") if array and is_flat else None

    @property
    def element_size(self) -> int | None:
        arguments = self._std_array()
        return size_of_type(arguments[0].code if arguments else self.head)

    @property
    def parameters(self) -> list[Node]:
        function = self._declarator("function_declarator")
        parameters = function.field("parameters") if function else None
        return parameters.children if parameters else []

    @property
    def is_parameter(self) -> bool:
        return self.statement.kind in PARAMETERS

    @property
    def is_member(self) -> bool:
        return self.statement.kind == "field_declaration"

    @property
    def is_definition(self) -> bool:
        return not self.has("extern") or self.value is not None

    @property
    def is_alone(self) -> bool:
        """Whether its statement declares nothing else."""
        return len(self.statement.raw.children_by_field_name("declarator")) == 1

    @property
    def block(self) -> Node | None:
        """What limits a local name."""
        if self.is_parameter:
            return self.statement.enclosing(*_STATEMENTS, "lambda_expression")
        return None if self.is_member else self.statement.enclosing("compound_statement")

    def _declarator(self, kind: str) -> Node | None:
        for node in self.node.ancestors():
            if node == self.statement:
                break
            if node.kind == kind:
                return node
        return None

    def _std_array(self) -> list[Node] | None:
        type_ = self.statement.field("type")
        if not type_ or not re.match(r"(?:std::)?array\s*<", type_.code):
            return None
        arguments = next(type_.find("template_argument_list"), None)
        return arguments.children if arguments and len(arguments.children) == 2 else None


def size_of_type(text: str) -> int | None:
    sizes = (size for pattern, size in _ELEMENT_SIZES.items() if re.search(pattern, text))
    return None if "*" in text else next(sizes, None)


def declared_by(name: Node) -> Declaration | None:
    """The declaration of which `name` is the declared name, if it is one."""
    node = name
    for parent in name.ancestors():
        is_inner = node in (parent.field("declarator"), parent.field("name"))
        if parent.kind in PARAMETERS and _is_argument(parent):
            return None
        if parent.kind in _STATEMENTS:
            declarators = parent.raw.children_by_field_name("declarator")
            return Declaration(name, parent) if is_inner or node.raw in declarators else None
        is_wrapper = parent.kind in ("reference_declarator", "parenthesized_declarator")
        if parent.kind not in _DECLARATORS or not (is_inner or is_wrapper):
            return None
        node = parent
    return None


def _is_argument(parameter: Node) -> bool:
    """In a function, `T t(a, sizeof b);` constructs an object, but parses as a prototype."""
    owner = parameter.enclosing(*_STATEMENTS, "lambda_expression")
    return bool(owner and owner.kind == "declaration" and owner.enclosing("compound_statement"))


def declarations_in(file: SourceFile, name: str) -> tuple[Declaration, ...]:
    if name not in file.declarations:
        found = map(declared_by, file.mentions(re.escape(name)))
        file.declarations[name] = tuple(filter(None, found))
    return file.declarations[name]


def macros_in(file: SourceFile, name: str) -> list[Macro]:
    if name not in file.text:
        return []
    pattern = re.compile(rf"\s++({re.escape(name)})\s++(.*?)\s*$")
    rests = (directive.rest for directive in file.directives if directive.word == "define")
    found = (pattern.match(file.code, rest.start, rest.end) for rest in rests)
    return [Macro(file, Span(*m.span(1)), Span(*m.span(2))) for m in found if m]


def scopes_of(node: Node) -> list[str]:
    """The names of the namespaces and classes that `node` is in, or that qualify it."""
    names: list[str] = []
    for parent in node.ancestors():
        if parent.kind in _SCOPES and (name := parent.field("name")):
            names += re.findall(r"\w+", name.code)
        elif parent.kind == "qualified_identifier" and (scope := parent.field("scope")):
            names.append(scope.code)
        elif parent.kind == "function_definition" and (declarator := parent.field("declarator")):
            names += re.findall(r"(\w+)\s*::", declarator.code.partition("(")[0])
    return names


def function_name(node: Node) -> str | None:
    """The name of the function that `node` is in."""
    function = node.enclosing("function_definition")
    declarator = function.field("declarator") if function else None
    name = re.search(r"(\w+)\s*\(", declarator.code) if declarator else None
    return name[1] if name else None
