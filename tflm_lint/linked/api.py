"""TFLM's set-up functions in an image, and what each of their parameters is for.

The parameters have changed many times since 2020. Their types tell them apart in every version.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

from tflm_lint.image.firmware import Symbol
from tflm_lint.image.names import parameter_types
from tflm_lint.linked.namespace import tflm_name
from tflm_lint.model.source import ModelSource
from tflm_lint.vocabulary import PLANNERS

Role = Literal[
    "this",
    "model",
    "resolver",
    "arena",
    "size",
    "second-arena",
    "second-size",
    "allocator",
    "memory",
    "variables",
    "reporter",
    "preserve-all",
    "planner-type",
    "planner",
    "other",
]
_Value = TypeVar("_Value")

_ROLE_OF_TYPE: dict[str, Role] = {
    r"[\w:]+::Model const\*": "model",
    r".*OpResolver const&": "resolver",
    r"unsigned char\*": "arena",
    r"unsigned (int|long)": "size",
    r".*MicroAllocator\*": "allocator",
    r".*(SimpleMemory|SingleArenaBuffer)Allocator\*": "memory",
    r".*MicroResourceVariables\*": "variables",
    r".*ErrorReporter\*": "reporter",
    r"bool": "preserve-all",
    r".*MemoryPlannerType": "planner-type",
    r".*MemoryPlanner\*": "planner",
}
_SECOND: dict[Role, Role] = {"arena": "second-arena", "size": "second-size"}
_SET_UP_CODE = re.compile(
    r"(?:MicroInterpreter|MicroResourceVariables|\w*Resolver|\w*Allocator)::|(?:\w+::)*Register_"
)


class ApiFunction(NamedTuple):
    """One of TFLM's functions, with the role of each argument."""

    symbol: Symbol
    roles: tuple[Role, ...]
    makes: Role | None = None  # what a factory returns

    @property
    def address(self) -> int:
        return self.symbol.address

    def by_role(self, arguments: Sequence[_Value]) -> dict[Role, _Value]:
        return dict(zip(self.roles, arguments, strict=False))


def is_library_code(name: str) -> bool:
    """Whether a function is one of those that an application calls to set TFLM up."""
    return bool(_SET_UP_CODE.match(tflm_name(name) or ""))


def parameter_roles(symbol: Symbol) -> tuple[Role, ...]:
    roles: list[Role] = []
    for name in parameter_types(symbol.name):
        matches = (role for pattern, role in _ROLE_OF_TYPE.items() if re.fullmatch(pattern, name))
        role: Role = next(matches, "other")
        roles.append(_SECOND.get(role, "other") if role in roles else role)
    return tuple("other" if role == "arena" and "size" not in roles else role for role in roles)


def model_at(root_table: int, embedded: Sequence[ModelSource]) -> ModelSource | None:
    """The model that a pointer from `GetModel()` points into."""
    placed = (source for source in embedded if source.address is not None)
    return next((s for s in placed if 0 <= root_table - (s.address or 0) < s.size), None)


def planner_of(arguments: Mapping[Role, int | None]) -> str | None:
    """The planner that a constructor or a factory is asked for, unless it is handed one."""
    if "planner" in arguments:
        return None
    choice = arguments.get("planner-type", arguments.get("preserve-all", 0))
    return None if choice is None else PLANNERS[bool(choice & 0xFF)]
