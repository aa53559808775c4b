"""Which of the application's functions bear on an interpreter's life, and where runs start."""

import re
from collections.abc import Sequence

from tflm_lint.analysis.lifetimes.results import PartName
from tflm_lint.code.program import Call, Program
from tflm_lint.code.values import Value, stack_offset
from tflm_lint.core.graphs import reachable
from tflm_lint.linked.api import ApiFunction, is_library_code
from tflm_lint.linked.construction import Construction
from tflm_lint.linked.namespace import is_tflm
from tflm_lint.linked.tflm import LinkedTflm

_STATIC_CONSTRUCTOR = re.compile(r"_GLOBAL__(sub_)?I[_.]|__sti_")
_LONGEST_SETTER = 160


class Scope:
    """The functions that lead to TFLM's set-up or to `Invoke()` by direct calls."""

    def __init__(self, program: Program, tflm: LinkedTflm, seen: Sequence[Construction]) -> None:
        self._seen = seen
        self.program = program
        self.tflm = tflm
        api = (*tflm.constructors, *tflm.factories, *tflm.allocate_tensors, *tflm.invoke)
        self.api = {function.address: function for function in api}
        self.behind_veneers: dict[int, int] = {}
        self._setters: dict[int, bool] = {}
        self.main = program.firmware.address_of("main")
        self.constructions = self._calls_of(tflm.constructors)
        self.invocations = self._calls_of(tflm.invoke)
        self.functions = self._ancestors(self._calls_of(list(api)))
        functions = program.layout.functions.items()
        self.static_constructors = [a for a, s in functions if _STATIC_CONSTRUCTOR.match(s.name)]

    def roots(self) -> list[int]:
        """Threads and callbacks, which nothing calls directly. Those that construct come first."""
        constructing, invoking = map(self._ancestors, (self.constructions, self.invocations))
        others = self.functions - {self.main, *self.static_constructors}
        roots = (function for function in others if not self._callers(function) - {function})
        return sorted(roots, key=lambda f: (f not in constructing, f in invoking, f))

    def is_off_stack(self, call_address: int, part: PartName) -> bool:
        """Whether replay, or the constants at the call, showed that of a constructor's argument."""

        def shows(seen: Construction) -> bool:
            if part == "arena":
                return seen.storage in ("static", "heap")
            address = {
                "interpreter": seen.interpreter_address,
                "resolver": seen.resolver.address if seen.resolver else None,
                "model": seen.model_address,
            }[part]
            return address is not None and self.program.firmware.section_at(address) is not None

        here = [seen for seen in self._seen if seen.call_address == call_address]
        return bool(here) and all(map(shows, here))

    def is_setter(self, function: int) -> bool:
        """Whether a short function keeps a pointer outside its frame, as a constructor does."""
        if function not in self._setters:
            program = self.program
            is_short = len(program.layout.extent(function)) <= _LONGEST_SETTER
            is_own = is_short and not is_tflm(program.layout.name(function))
            self._setters[function] = is_own and any(
                stack_offset(where) is None and self._may_be_object(what)
                for where, what in program.flow(function).stores.values()
            )
        return self._setters[function]

    def sets_up(self, function: int) -> bool:
        return any(map(self.is_setter, {function, *self.program.likely_callees(function)}))

    def _may_be_object(self, value: Value) -> bool:
        if isinstance(value, int):
            section = self.program.firmware.section_at(value)
            return section is not None and section.writable
        return value.kind == "result" or self.program.parameter_position(value.base) is not None

    def _calls_of(self, functions: list[ApiFunction]) -> list[Call]:
        calls = (call for each in functions for call in self._calls_to(each.address))
        return [c for c in calls if not is_library_code(self.program.layout.name(c.caller))]

    def _ancestors(self, calls: list[Call]) -> set[int]:
        return reachable((call.caller for call in calls), self._callers)

    def _callers(self, function: int) -> set[int]:
        calls = () if function == self.main else self._calls_to(function)
        return {call.caller for call in calls}

    def _calls_to(self, function: int) -> list[Call]:
        calls = self.program.calls_to(function)
        self.behind_veneers |= {call.target: function for call in calls if call.target}
        return calls
