"""Decides where a call through a pointer goes, by the surest evidence that there is."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, reduce
from itertools import chain
from operator import or_
from typing import NamedTuple

from tflm_lint.analysis.stacks.kernels import LAYER, Kernels
from tflm_lint.analysis.stacks.library_code import LibraryCode
from tflm_lint.analysis.stacks.tflm_calls import TflmCalls
from tflm_lint.analysis.stacks.tflm_layers import APPLICATION, is_tflm, mentions_tflm
from tflm_lint.analysis.stacks.virtual_calls import VirtualCalls, virtual_slot
from tflm_lint.code.arity import Arity
from tflm_lint.code.destinations import Destinations, PointerCall
from tflm_lint.code.inferred_targets import InferredTargets
from tflm_lint.code.origins import Origins, Scope
from tflm_lint.code.program import Call, Program
from tflm_lint.code.stored_functions import Exclusions
from tflm_lint.code.values import Symbolic, Value, alternatives, loaded_from
from tflm_lint.core.graphs import postorder, reachable
from tflm_lint.image.names import without_suffix
from tflm_lint.platforms.detect import platforms_of

# With more, the bound would be too loose to be of use, and the call is better left unresolved.
_MOST_CANDIDATES = 40


class Place(NamedTuple):
    """Where a call path has got to."""

    layer: str = APPLICATION
    level: int = 0  # the kernels on the path so far
    elsewhere: frozenset[int] = frozenset()  # the functions that run only on another stack
    formatter: int | None = None  # the `printf` that is running
    is_below_guess: bool = False  # whether the path has taken a guess since that began


class Pointers:
    """Resolves calls through pointers: by TFLM's structure, the platforms, or traced values."""

    def __init__(
        self,
        program: Program,
        origins: Origins,
        kernels: Kernels,
        declared: Mapping[int, frozenset[int]],
        entries: Collection[int],
        vector_table: range,
    ) -> None:
        self._program = program
        self._name = program.layout.name
        self._origins = origins
        self._platforms = platforms_of(program.firmware)
        self._callee_names = self._platforms.table(lambda p: p.callees)
        self._callbacks = self._platforms.table(lambda p: p.callbacks)
        self.code = LibraryCode(origins)
        self._kernels = kernels
        self._tflm = TflmCalls(program, kernels.is_inlined)
        self._virtual = VirtualCalls(program, origins.tables, self.code)
        self._arity = Arity(program)
        self._declared = declared
        self._entries, self._vector_table = entries, vector_table
        self._followed: dict[int, tuple[int, ...]] = {}

    def destinations(self, call: Call, scope: Scope, place: Place) -> Destinations | None:
        """None when the call could go anywhere."""
        if self.code.reports_failure(call):
            return Destinations()
        if call.target is not None:
            return self._in_rom(call.target) or Destinations(frozenset([call.target]))
        found = Destinations()
        for pointer in alternatives(self._program.pointer(call)):
            each = self._destinations(call, pointer, scope, place)
            if each is None and self._virtual.is_member_pointer(call, pointer):
                each = self._virtual.of_member_pointer()
            if call.caller in self._declared:
                each = _as_declared(each, self._declared[call.caller])
            if each is None and not self._is_nested_kernel(call, pointer, place):
                each = self._infer(call, pointer)
            if each is None:
                return None
            found |= each
        if found.is_guess:
            # If no candidate fits, the count of arguments is wrong: the call still goes somewhere.
            fitting = self._arity.fitting(call, found.possible)
            return found._replace(possible=fitting or found.possible)
        return found

    def followed_parameters(self, function: int) -> tuple[int, ...]:
        """The positions of the arguments that it calls through, itself or by passing them on."""
        for address in postorder(function, self._callees, self._followed):
            positions: set[int] = set()
            for call in self._calls(address):
                positions.update(p for v in self._pointers(call) for p in self._parameters(call, v))
            self._followed[address] = tuple(sorted(positions))
        return self._followed[function]

    def invokes_kernels(self, function: int) -> bool:
        calls = (call for call in self._program.function(function).calls if call.target is None)
        pointers = ((c, each) for c in calls for each in alternatives(self._program.pointer(c)))
        return any(self._tflm.kernel_role(*pair, APPLICATION) == "invoke" for pair in pointers)

    def is_declared(self, function: int) -> bool:
        return function in self._declared

    def _calls(self, function: int) -> tuple[Call, ...]:
        is_skipped = self.code.ends_the_program(function) or self._kernels.is_idle(function)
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
        if isinstance(pointer, int) and (routine := self._in_rom(pointer)):
            return routine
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

    @cached_property
    def _inferred(self) -> InferredTargets:
        program, platforms = self._program, self._platforms
        registrars = [name for names in self._callbacks.values() for name in names]
        registrars += platforms.all(
            lambda p: [
                *p.thread_creators,
                *p.vectors.installers,
                *p.skipped_in_replay,
                *p.deallocators,
                *p.allocators,
            ]
        )
        registrars += [f"__wrap_{name}" for name in registrars]
        symbols = filter(None, map(program.firmware.symbol, registrars))
        names = platforms.all(lambda p: [*p.private_targets, *chain(*p.callees.values())])
        private = {symbol.address for symbol in map(program.firmware.symbol, names) if symbol}
        left_out = set(self._entries)
        if main := program.firmware.symbol("main"):  # nothing enters it a second time
            left_out |= reachable([main.address], lambda f: (c.caller for c in program.calls_to(f)))
        # Without an interpreter, generated code keeps the kernels in a table of its own.
        has_interpreter = self._kernels.has_interpreter
        exclusions = Exclusions(
            is_left_out=lambda f: (
                f in left_out or (has_interpreter and mentions_tflm(self._name(f)))
            ),
            is_private=lambda f: f in private or mentions_tflm(self._name(f)),
            dead=self.code.after_failure,
            receivers={symbol.address for symbol in symbols},
            tables=self._vector_table.__contains__,
        )
        return InferredTargets(self._origins, exclusions, self._arity)

    def _infer(self, call: Call, pointer: Value) -> Destinations | None:
        found = self._inferred.of(call.caller, pointer)
        if found is None or len(self._arity.fitting(call, found.possible)) > _MOST_CANDIDATES:
            return None
        is_kernel = found.possible and all(mentions_tflm(self._name(f)) for f in found.possible)
        return found._replace(layer=LAYER, is_guess=False) if is_kernel else found

    def _is_nested_kernel(self, call: Call, pointer: Value, place: Place) -> bool:
        return bool(place.level and self._tflm.kernel_role(call, pointer, place.layer))

    def _site(self, call: Call, pointer: Value) -> PointerCall:
        caller = without_suffix(self._name(call.caller))
        return PointerCall(self._program, self._origins, call, pointer, caller)

    def _by_platform(self, site: PointerCall) -> Destinations | None:
        if (names := self._callee_names.get(site.caller)) is not None:
            symbols = filter(None, map(self._program.firmware.symbol, names))
            return self._among({symbol.address for symbol in symbols}, is_exact=False)
        if registrars := self._callbacks.get(site.caller):
            return site.passed_to(registrars)
        return self._platforms.first(lambda p: p.destinations(site))

    def _traced(self, pointer: Value, scope: Scope) -> Destinations | None:
        found = self._origins.trace(pointer, scope)
        if found is None:
            return None
        code_at = self._program.layout.code_at
        targets = {v if self._in_rom(v) else code_at(v) for v in found.values if v}
        if None in targets:
            return None
        return self._among({target for target in targets if target is not None}, found.is_exact)

    def _among(self, targets: set[int], is_exact: bool) -> Destinations:
        routines = {target: rom for target in targets if (rom := self._in_rom(target))}
        if not routines:
            return Destinations.of(targets, is_exact)
        return reduce(
            or_, routines.values(), Destinations(possible=frozenset(targets - routines.keys()))
        )

    def _in_rom(self, address: int) -> Destinations | None:
        if address in self._program.layout.functions or self._program.firmware.section_at(address):
            return None
        frame = self._platforms.first(lambda p: p.rom_frame(self._name(address)))
        return Destinations(allowance=frame) if frame else None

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
        methods = set(self._virtual.in_application(call.caller, receiver, slot))
        is_guess = bool(methods)
        if touches_tflm:
            methods |= self._virtual.in_tflm(
                slot, self._tflm.receivers(call, receiver, place.layer)
            )
        if not methods:
            return None
        found = Destinations(possible=frozenset(methods), is_guess=is_guess)
        # In C, `device->operations->read(device)` looks just like a virtual call.
        is_c = not names[0].startswith("_Z")
        in_tables = self._inferred.of(call.caller, pointer, only_tables=True) if is_c else None
        return found | in_tables if in_tables else found


def _as_declared(found: Destinations | None, declared: frozenset[int]) -> Destinations:
    """`[calls]` covers all of a function's pointers, so it narrows only those that it matches."""
    if found is None:
        return Destinations(declared)
    if chosen := found.possible & declared:
        return Destinations(found.certain | chosen, layer=found.layer)
    return found if found.certain or found.possible or found.allowance else Destinations(declared)
