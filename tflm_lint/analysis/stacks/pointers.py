"""Decides where a call through a pointer goes, by the surest evidence that there is."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tflm_lint.analysis.stacks.kernels import LAYER, Kernels
from tflm_lint.analysis.stacks.tflm_calls import TflmCalls
from tflm_lint.analysis.stacks.tflm_layers import APPLICATION, is_tflm, mentions_tflm
from tflm_lint.analysis.stacks.virtual_calls import VirtualCalls, virtual_slot
from tflm_lint.code.destinations import Destinations, PointerCall
from tflm_lint.code.origins import Origins, Scope
from tflm_lint.code.program import Call, Program
from tflm_lint.code.values import Symbolic, Value, alternatives, loaded_from
from tflm_lint.core.graphs import postorder
from tflm_lint.image.names import without_suffix
from tflm_lint.platforms.detect import platforms_of

# Past these, the methods that share a slot have little in common, and chains of them make paths
# that no program takes. The call is then better reported as unresolved.
_MOST_CANDIDATES = 8
_MOST_GUESSES = 2


class Place(NamedTuple):
    """Where a call path has got to."""

    layer: str = APPLICATION
    level: int = 0  # the kernels on the path so far
    guesses: int = 0  # the virtual calls on it for which only the slot was known


class Pointers:
    """Resolves calls through pointers: by TFLM's structure, the platforms, or traced values."""

    def __init__(
        self,
        program: Program,
        origins: Origins,
        kernels: Kernels,
        declared: Mapping[int, frozenset[int]],
    ) -> None:
        self._program = program
        self._name = program.layout.name
        self._origins = origins
        self._platforms = platforms_of(program.firmware)
        self._callee_names = self._platforms.table(lambda p: p.callees)
        self._callbacks = self._platforms.table(lambda p: p.callbacks)
        self._fatal = frozenset(self._platforms.all(lambda p: p.fatal))
        self._kernels = kernels
        self._tflm = TflmCalls(program, kernels.is_inlined)
        self._virtual = VirtualCalls(program, origins.tables)
        self._declared = declared
        self._followed: dict[int, tuple[int, ...]] = {}

    def destinations(self, call: Call, scope: Scope, place: Place) -> Destinations | None:
        """None when the call could go anywhere."""
        found = Destinations()
        for pointer in alternatives(self._program.pointer(call)):
            each = self._destinations(call, pointer, scope, place)
            if call.caller in self._declared:
                each = _as_declared(each, self._declared[call.caller])
            if each is None:
                return None
            found |= each
        return found

    def followed_parameters(self, function: int) -> tuple[int, ...]:
        """The positions of the arguments that it calls through, itself or by passing them on."""
        for address in postorder(function, self._callees, self._followed):
            positions: set[int] = set()
            for call in self._calls(address):
                positions.update(p for v in self._pointers(call) for p in self._parameters(call, v))
            self._followed[address] = tuple(sorted(positions))
        return self._followed[function]

    def ends_the_program(self, function: int) -> bool:
        """What such a function calls can no longer harm firmware that works, and is left out."""
        return self._name(function) in self._fatal and not self._program.may_return(function)

    def _calls(self, function: int) -> tuple[Call, ...]:
        is_skipped = self.ends_the_program(function) or self._kernels.is_idle(function)
        return () if is_skipped else self._program.function(function).calls

    def _callees(self, function: int) -> list[int]:
        return [call.target for call in self._calls(function) if call.target is not None]

    def _pointers(self, call: Call) -> list[Value]:
        if call.target is None:
            pointer = self._program.pointer(call)
            return [] if self._by_platform(self._site(call, pointer)) else [pointer]
        return [self._program.argument(call, p) for p in self._followed.get(call.target, ())]

    def _parameters(self, call: Call, value: Value) -> Iterator[int]:
        for each in alternatives(value):
            if not isinstance(each, Symbolic):
                continue
            if (position := self._program.parameter_position(each.base)) is not None:
                yield position
            # TFLM's own objects are known by their layer, wherever they come from.
            elif (address := loaded_from(each.base)) and not is_tflm(self._name(call.caller)):
                yield from self._parameters(call, address)

    def _destinations(
        self, call: Call, pointer: Value, scope: Scope, place: Place
    ) -> Destinations | None:
        if role := self._tflm.kernel_role(call, pointer, place.layer):
            return self._kernels.called(role, place.level)
        is_own, site = is_tflm(self._name(call.caller)), self._site(call, pointer)
        return (
            (self._within_tflm(call, pointer, place) if is_own else None)
            or self._by_platform(site)
            or self._traced(pointer, scope)
            or self._tflm.arithmetic(call)
            or self._platforms.first(lambda p: p.likely_destinations(site))
            or self._in_application(call, pointer, place)
        )

    def _site(self, call: Call, pointer: Value) -> PointerCall:
        caller = without_suffix(self._name(call.caller))
        return PointerCall(self._program, self._origins, call, pointer, caller)

    def _by_platform(self, site: PointerCall) -> Destinations | None:
        if names := self._callee_names.get(site.caller):
            symbols = filter(None, map(self._program.firmware.symbol, names))
            return Destinations.of((symbol.address for symbol in symbols), is_exact=False)
        if registrars := self._callbacks.get(site.caller):
            return site.passed_to(registrars)
        return self._platforms.first(lambda p: p.destinations(site))

    def _traced(self, pointer: Value, scope: Scope) -> Destinations | None:
        found = self._origins.trace(pointer, scope)
        if found is None:
            return None
        functions = {self._program.layout.code_at(value) for value in found.values if value}
        if None in functions:  # a routine in the chip's ROM, for one
            return None
        return Destinations.of((f for f in functions if f is not None), found.is_exact)

    def _within_tflm(self, call: Call, pointer: Value, place: Place) -> Destinations | None:
        if found := self._tflm.callback(call, pointer):
            return found
        if virtual := virtual_slot(pointer):
            receiver, slot = virtual
            layers = self._tflm.receivers(call, receiver, place.layer)
            methods = self._virtual.in_tflm(slot, layers)
            is_settled = methods or "profiler" in layers  # an image need not have a profiler
            return Destinations.of(methods, is_exact=False) if is_settled else None
        return self._tflm.parser(call, pointer)

    def _in_application(self, call: Call, pointer: Value, place: Place) -> Destinations | None:
        """Code outside TFLM may still hold some of it: a custom kernel, or what was inlined."""
        names = [self._name(f) for f in (call.caller, *self._callees(call.caller))]
        touches_tflm = (
            self._kernels.is_inlined or place.layer == LAYER or any(map(mentions_tflm, names))
        )
        virtual = virtual_slot(pointer)
        if virtual is None or not self._virtual.is_passed(call, virtual[0]):
            is_callback = place.layer == LAYER or "TfLiteContext" in names[0]
            found = self._tflm.callback(call, pointer) if is_callback else None
            return found or self._tflm.parser(call, pointer)
        receiver, slot = virtual
        methods = self._virtual.in_application(slot)
        if len(methods) > _MOST_CANDIDATES or (methods and place.guesses >= _MOST_GUESSES):
            return None
        is_guess = bool(methods)
        if touches_tflm:
            methods |= self._virtual.in_tflm(
                slot, self._tflm.receivers(call, receiver, place.layer)
            )
        if not methods:
            return None
        if not names[0].startswith("_Z"):
            methods |= self._virtual.in_operation_tables(slot)
        return Destinations(possible=frozenset(methods), is_guess=is_guess)


def _as_declared(found: Destinations | None, declared: frozenset[int]) -> Destinations:
    """`[calls]` covers all of a function's pointers, so it narrows only those that it matches."""
    if found is None:
        return Destinations(declared)
    if chosen := found.possible & declared:
        return Destinations(found.certain | chosen, layer=found.layer)
    return found if found.certain or found.possible or found.allowance else Destinations(declared)
