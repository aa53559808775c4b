"""Which of the application's functions lead to TFLM's set-up, by direct calls."""

from collections.abc import Iterable

from tflm_lint.code.program import Call, Program
from tflm_lint.core.graphs import reachable
from tflm_lint.linked.api import is_library_code
from tflm_lint.linked.tflm import LinkedTflm


class SetupGraph:
    """The part of the call graph that constructs interpreters and registers kernels."""

    def __init__(self, program: Program, tflm: LinkedTflm) -> None:
        self.program = program
        main = program.firmware.symbol("main")
        self.main = main.address if main else None
        self.sites = {
            call.address: call
            for call in self._application_calls(c.address for c in tflm.constructors)
        }
        allocations = self._application_calls(a.address for a in tflm.allocate_tensors)
        self.to_allocation = self.ancestors(call.caller for call in allocations) | {
            function.address for function in tflm.allocate_tensors
        }
        callers = {
            s.address: self._in_application(self.ancestors([s.address]))
            for s in tflm.registrations.values()
        }
        # The `Register_*` functions that the application may call.
        self.registrations = {address for address, found in callers.items() if found}
        self.to_registration: set[int] = set().union(*callers.values())
        factory_calls = self._application_calls(f.address for f in tflm.factories)
        self.functions = self._in_application(
            self.ancestors(call.caller for call in [*self.sites.values(), *factory_calls])
            | self.to_allocation
            | self.to_registration
            | ({main.address} if main else set())
        )

    def ancestors(self, functions: Iterable[int]) -> set[int]:
        """These and their callers, up to `main`: start-up code would wipe what is loaded."""
        return reachable(functions, self._callers)

    def roots(self) -> list[int]:
        """Tasks and callbacks, which nothing calls directly. Those that only prepare come first."""
        constructing = self.ancestors(call.caller for call in self.sites.values())
        roots = (f for f in self.functions if f != self.main and not self._callers(f) - {f})
        return sorted(roots, key=lambda f: (f in self.to_allocation, f in constructing, f))

    def _callers(self, function: int) -> set[int]:
        calls = () if function == self.main else self.program.calls_to(function)
        return {call.caller for call in calls}

    def _application_calls(self, targets: Iterable[int]) -> list[Call]:
        calls = (call for target in targets for call in self.program.calls_to(target))
        return [call for call in calls if self._in_application([call.caller])]

    def _in_application(self, functions: Iterable[int]) -> set[int]:
        return {f for f in functions if not is_library_code(self.program.layout.name(f))}
