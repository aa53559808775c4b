"""Which layout of `TfLiteTensor` a function was compiled for, by the fields that it uses.

    offset                       4                 8        16          20      40 and up
    TF_LITE_STATIC_MEMORY        quantization      scale    data        dims
    without it                   data              dims     zero point          more fields

Only pointers are followed, and of them only the data is ever written, or read byte by byte.
"""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

from tflm_lint.code.program import Call, Program
from tflm_lint.code.values import Symbolic, Value, alternatives, loaded_from
from tflm_lint.image.names import parameter_types
from tflm_lint.linked.api import is_library_code
from tflm_lint.linked.tflm import LinkedTflm

_IS_STATIC_IF_POINTER = {8: False, 16: True, 20: True}
_IS_STATIC_IF_DATA = {4: False, 16: True}
_ONLY_WITHOUT_THE_FLAG = range(40, 64)
_DEEPEST_CALL = 3
_WRITERS = ("memcpy", "memset", "memmove", "memclr")

# An offset into a tensor, and whether the value is what was loaded from there.
_Use = tuple[int, bool]
_TENSOR: _Use = (0, False)


def application_layouts(program: Program, tflm: LinkedTflm) -> dict[bool, str]:
    """The symbol of a function for each layout in use; True is that of `TF_LITE_STATIC_MEMORY`."""
    getters = {s.address for _, s in tflm.matching("MicroInterpreter::(input|output)")}
    invoke = [symbol.address for symbol in tflm.symbols("MicroInterpreter::Invoke")]
    layouts: dict[bool, str] = {}
    variables: set[Value] = set()
    # Those that get tensors go first, since they leave them in variables for the others.
    calls = (call for target in (*sorted(getters), *invoke) for call in program.calls_to(target))
    for caller in dict.fromkeys(call.caller for call in calls):
        for layout in islice(_TensorUses(program, caller, {}, getters, variables).layouts(), 1):
            layouts[layout] = program.layout.name(caller)
    return layouts


def library_layout(program: Program, tflm: LinkedTflm) -> bool | None:
    """From the function that fills a tensor in. This only ever shows the larger layout."""
    for _, symbol in tflm.matching(
        "internal::Initialize(TfLiteTensorFromFlatbuffer|RuntimeTensor)"
    ):
        result = {len(parameter_types(symbol.name)) - 1: _TENSOR}
        if False in islice(_TensorUses(program, symbol.address, result).layouts(), 1):
            return False
    return None


@dataclass
class _TensorUses:
    """Finds the tensors and their fields among the values of one function."""

    program: Program
    function: int
    arguments: Mapping[int, _Use]
    getters: Container[int] = ()  # the functions that return a tensor
    variables: set[Value] = field(default_factory=set)  # the addresses that hold one
    depth: int = 0
    _uses: dict[Symbolic, _Use | None] = field(default_factory=dict, init=False)

    def layouts(self) -> Iterator[bool]:
        flow = self.program.flow(self.function)
        self.variables |= {
            where
            for where, what in flow.stores.values()
            if isinstance(where, int) and self._use(what) == _TENSOR
        }
        for (_, step), address in flow.accesses.items():
            yield from _evidence(self._use(address), is_data=step.operation != "load")
        for call in self.program.function(self.function).calls:
            if call.target and any(
                name in self.program.layout.name(call.target) for name in _WRITERS
            ):
                yield from _evidence(self._use(self.program.argument(call, 0)), is_data=True)
            elif callee := self._callee(call):
                yield from callee.layouts()

    def _callee(self, call: Call) -> "_TensorUses | None":
        """A function of the application that is given a tensor or a field."""
        program, target = self.program, call.target
        if (
            not target
            or self.depth >= _DEEPEST_CALL
            or is_library_code(program.layout.name(target))
        ):
            return None
        positions = range(len(program.decoder.argument_registers))
        passed = {n: use for n in positions if (use := self._use(program.argument(call, n)))}
        return (
            replace(self, function=target, arguments=passed, depth=self.depth + 1)
            if passed
            else None
        )

    def _use(self, value: Value) -> _Use | None:
        if isinstance(value, int):
            return None
        if value.base not in self._uses:
            self._uses[value.base] = None  # in case a loop computes it from itself
            self._uses[value.base] = self._origin(value.base)
        use = self._uses[value.base]
        # Any place in an array is as good as its start.
        return use if use is None or use[1] else (use[0] + value.offset, False)

    def _origin(self, value: Symbolic) -> _Use | None:
        if (position := self.program.parameter_position(value)) is not None:
            return self.arguments.get(position)
        if (address := loaded_from(value)) is not None:
            holder = self._use(address)
            if holder and not holder[1]:
                return holder[0], True
            return _TENSOR if address in self.variables else None
        if value.kind == "result":
            calls = self.program.function(self.function).calls
            call = next((call for call in calls if call.address == value.origin), None)
            if call is None or call.target in self.getters:
                return call and _TENSOR
            callee = self._callee(call)
            results = map(callee._use, self.program.results(callee.function)) if callee else ()
            return next(filter(None, results), None)
        if value.kind == "choice":
            return next(filter(None, map(self._use, sorted(alternatives(value), key=str))), None)
        parts = self.program.flow(self.function).parts.get(value.origin, ())
        return next((use for use in map(self._use, sorted(parts, key=str)) if use and use[1]), None)


def _evidence(use: _Use | None, is_data: bool) -> Iterator[bool]:
    """What an access through a field, or to a field, says of the layout."""
    offset, is_through = use or _TENSOR
    table = _IS_STATIC_IF_DATA if is_data else _IS_STATIC_IF_POINTER
    if is_through and offset in table:
        yield table[offset]
    elif not is_through and offset in _ONLY_WITHOUT_THE_FLAG:
        yield False
