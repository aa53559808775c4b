"""Tries the rewrites, cheapest first. Estimates rank them, and the runtime model decides."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from tflm_lint.model.editing import with_main, with_operators
from tflm_lint.model.graph import Model
from tflm_lint.model.reader import read_model
from tflm_lint.model.writer import write_model
from tflm_lint.runtime.ordering import better_order, describe_order
from tflm_lint.runtime.results import Allocation
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.simulate import simulate
from tflm_lint.shrink.bands import Banding, BandWriter, EmptyBandError
from tflm_lint.shrink.buffers import head_of, lasting_inputs
from tflm_lint.shrink.limits import why_arena_stays, why_state_stays, why_untouched
from tflm_lint.shrink.plan import live_in_place, plan_head
from tflm_lint.shrink.report import Rewrite
from tflm_lint.shrink.sections import BandSearch, Choice
from tflm_lint.shrink.trim import trimmed
from tflm_lint.shrink.work import model_macs
from tflm_lint.vocabulary import KERNEL_LIBRARIES

DEFAULT_EXTRA_WORK = Fraction(1, 5)

# The search counts its steps and never looks at the clock, so its result is repeatable.
_QUICK, _THOROUGH = 20_000, 600_000  # efforts of packing
_MAX_TRIALS = 28  # banded models that are built
_MAX_TRIED_OPERATORS = 6000  # in all of those together
_FINALISTS = 3


@dataclass(frozen=True)
class Goal:
    """What the user asks of the search."""

    extra_work: Fraction = DEFAULT_EXTRA_WORK
    fit: int | None = None
    keep_metadata: Collection[str] = ()


class Candidate(NamedTuple):
    """A rewritten model, and its arena in the runtime model."""

    model: Model
    allocation: Allocation
    rewrites: tuple[Rewrite, ...] = ()

    @property
    def minimum(self) -> int:
        return self.allocation.minimum


class Shrunk(NamedTuple):
    """The best that the search found. Its model is read back from the bytes to write."""

    best: Candidate
    left_alone: tuple[str, ...]


def shrink(
    model: Model,
    allocation: Allocation,
    runtime: Runtime,
    goal: Goal,
    progress: Callable[[str], None] = lambda step: None,
) -> Shrunk:
    """`allocation` is the model's own. The result never needs a larger arena."""
    original = Candidate(model, allocation)
    if reason := why_untouched(model, runtime):
        return Shrunk(original, (reason,))
    search = _Search(original, runtime, goal, progress)
    best = search.run()
    return Shrunk(best, tuple(filter(None, search.left_alone)))


class _Trial(NamedTuple):
    """A choice of bands that was built, with the direction of each of its parts."""

    candidate: Candidate
    choice: Choice
    upwards: tuple[bool, ...]
    waste: int  # the head's excess over the estimate


class _Search:
    """One run of the search."""

    def __init__(
        self, original: Candidate, runtime: Runtime, goal: Goal, progress: Callable[[str], None]
    ) -> None:
        self._original, self._runtime, self._goal = original, runtime, goal
        self._progress = progress
        self._lasting = lasting_inputs(original.model, runtime)
        self._macs = model_macs(original.model)
        self._faults: dict[str, set[str]] = {}
        self._trials_left, self._operators_left = _MAX_TRIALS, _MAX_TRIED_OPERATORS
        self.left_alone: list[str | None] = []

    def run(self) -> Candidate:
        found = []
        for candidate in self._candidates():
            if not self._fits(candidate):
                found.append(candidate)
            elif confirmed := self._confirmed(candidate):
                return confirmed
        self._progress("Confirming the result")
        # The sort is stable, so of two that need the same the cheaper wins.
        found.sort(key=lambda candidate: candidate.minimum)
        return next(filter(None, map(self._confirmed, found)), self._original)

    def _fits(self, candidate: Candidate) -> bool:
        return self._goal.fit is not None and candidate.minimum <= self._goal.fit

    def _candidates(self) -> Iterator[Candidate]:
        original = self._original.model
        start = self._judged(trimmed(original, self._goal.keep_metadata), ())
        if start is None:
            return
        yield start
        if reason := why_arena_stays(original, self._runtime):
            self.left_alone.append(reason)
            return
        self.left_alone.append(why_state_stays(original))
        self._progress("Planning the arena")
        orders = [start, *self._reordered(start)]
        yield from orders[1:]
        planned: list[tuple[int, Candidate]] = []
        for in_place in False, True:
            for ordered in orders:
                if candidate := self._planned(ordered.model, ordered.rewrites, in_place, _THOROUGH):
                    planned.append((candidate.minimum, ordered))
                    yield candidate
        if not planned:
            self.left_alone.append("the arena's layout, because too many tensors are live at once")
            return
        reached, ordered = min(planned[-len(orders) :], key=lambda each: each[0])
        yield from self._banded(ordered, reached)

    def _reordered(self, start: Candidate) -> Iterator[Candidate]:
        main = start.model.subgraphs[0]
        if order := better_order(main, start.allocation):
            reordered = with_operators(main, (main.operators[index] for index in order))
            rewrite = Rewrite("order", f"operators run in the order {describe_order(order)}")
            if candidate := self._judged(with_main(start.model, reordered), (rewrite,)):
                yield candidate

    def _planned(
        self,
        model: Model,
        rewrites: tuple[Rewrite, ...],
        in_place: bool,
        effort: int,
        apart: Collection[int] = (),
    ) -> Candidate | None:
        plan = plan_head(head_of(model, self._runtime, self._lasting), in_place, effort, apart)
        if plan is None:
            return None
        if plan.shared:
            tensors = "1 tensor shares" if plan.shared == 1 else f"{plan.shared:,} tensors share"
            rewrites += (Rewrite("in-place", f"{tensors} the bytes of another"),)
        excess = plan.size - plan.bound
        how = f"{excess:,} B above" if excess > 0 else "at"
        rewrites += (Rewrite("plan", f"an offline plan, {how} the lower bound"),)
        return self._judged(plan.applied_to(model), rewrites)

    def _banded(self, start: Candidate, to_beat: int) -> Iterator[Candidate]:
        self._progress("Estimating bands of rows")
        head = head_of(start.model, self._runtime, self._lasting)
        bands = BandSearch(start.model, self._runtime, head, live_in_place(head))
        choices = bands.choices(int(self._macs * self._goal.extra_work))
        fixed = start.allocation.tail + sum(each.padded_size for each in head.lasting.values())
        if (fit := self._goal.fit) is not None:
            fitting = [each for each in choices if fixed + bands.size_of(each) <= fit]
            fitting.sort(key=lambda choice: (max(choice.macs, 0), choice.operators))
            for choice in fitting[:_FINALISTS]:
                if trial := self._in_best_directions(start, bands, choice):
                    yield trial.candidate
            self._trials_left, self._operators_left = _MAX_TRIALS, _MAX_TRIED_OPERATORS
        trials: list[_Trial] = []
        for choice in _varied(choices):
            if fixed + bands.size_of(choice) >= to_beat * 1.01 or not self._may_try():
                break
            if trial := self._in_best_directions(start, bands, choice):
                trials.append(trial)
                to_beat = min(to_beat, trial.candidate.minimum)
                yield trial.candidate
        self._progress("Packing the best bands")
        for trial in sorted(trials, key=lambda each: each.candidate.minimum)[:_FINALISTS]:
            if trial.waste > 0:
                again = self._trial(start, bands, trial.choice, trial.upwards, _THOROUGH)
                yield (again or trial).candidate

    def _may_try(self) -> bool:
        return self._trials_left > 0 and self._operators_left > 0

    def _in_best_directions(
        self, start: Candidate, bands: BandSearch, choice: Choice
    ) -> _Trial | None:
        """Turns the parts round from one of them on, for as long as the head has large gaps."""
        best = self._trial(start, bands, choice, bands.likely_directions(choice), _QUICK)
        for first in range(len(choice.parts)):
            if best is None or best.waste <= choice.peak // 100 or not self._may_try():
                break
            upwards = (*best.upwards[:first], *(not each for each in best.upwards[first:]))
            turned = self._trial(start, bands, choice, upwards, _QUICK)
            if turned and turned.candidate.minimum < best.candidate.minimum:
                best = turned
        return best

    def _trial(
        self,
        start: Candidate,
        bands: BandSearch,
        choice: Choice,
        upwards: tuple[bool, ...],
        effort: int,
    ) -> _Trial | None:
        self._trials_left -= 1
        self._progress(f"Trying bands of rows ({_MAX_TRIALS - self._trials_left})")
        bandings = [bands.banding(*each) for each in zip(choice.parts, upwards, strict=True)]
        try:
            main, kept_rows = BandWriter(start.model.subgraphs[0]).rewritten(bandings)
        except EmptyBandError:
            return None
        self._operators_left -= len(main.operators)
        model = with_main(start.model, main)
        if model_macs(model) > self._macs * (1 + self._goal.extra_work):
            return None
        rewrites = (*start.rewrites, *map(_describe, bandings))
        candidate = self._planned(model, rewrites, True, effort, kept_rows)
        if candidate is None:
            return None
        return _Trial(candidate, choice, upwards, candidate.allocation.head - choice.peak)

    def _judged(self, model: Model, rewrites: tuple[Rewrite, ...]) -> Candidate | None:
        allocation = self._allocation(model, self._runtime)
        if allocation is None or allocation.minimum > self._original.minimum:
            return None
        return Candidate(model, allocation, rewrites)

    def _allocation(self, model: Model, runtime: Runtime) -> Allocation | None:
        """None if the model has a fault that the original does not have."""
        simulation = simulate(model, runtime)
        if simulation.faults and runtime.kernels not in self._faults:
            known = simulate(self._original.model, runtime).faults
            self._faults[runtime.kernels] = {fault.cause for fault in known}
        is_sound = all(each.cause in self._faults[runtime.kernels] for each in simulation.faults)
        return simulation.allocation if is_sound else None

    def _confirmed(self, candidate: Candidate) -> Candidate | None:
        """The candidate as it is read back from its bytes, if those keep every promise."""
        original = self._original
        model = read_model(write_model(candidate.model))
        if candidate.minimum == original.minimum and len(model.data) >= len(original.model.data):
            return original
        rewrites = (*candidate.rewrites, _describe_trimming(original.model, model))
        confirmed = self._judged(model, rewrites)
        if confirmed is None or not self._lasting <= lasting_inputs(model, self._runtime):
            return None
        # Bands change shapes, on which the defects of other kernel libraries depend.
        if any(rewrite.kind == "bands" for rewrite in rewrites):
            for library in KERNEL_LIBRARIES:
                if self._allocation(model, replace(self._runtime, kernels=library)) is None:
                    return None
        return confirmed


def _varied(choices: Sequence[Choice]) -> list[Choice]:
    """The first two of each set of sections. If those pack badly, their like will too."""
    seen: dict[tuple[tuple[int, int], ...], int] = {}
    varied = []
    for choice in choices:
        sections = tuple((part.banding.first, part.banding.last) for part in choice.parts)
        seen[sections] = seen.get(sections, 0) + 1
        if seen[sections] <= 2:
            varied.append(choice)
    return varied


def _describe(banding: Banding) -> Rewrite:
    first, last = banding.layers[0].operator, banding.layers[-1].operator
    which = f"operators {first.index} to {last.index} ({first.name} to {last.name}) run"
    if first is last:
        which = f"operator {first.index} ({first.name}) runs"
    return Rewrite("bands", f"{which} in {len(banding.bands)} bands of rows")


def _describe_trimming(original: Model, model: Model) -> Rewrite:
    dropped = [name for name in original.metadata if name not in model.metadata]
    metadata = f", and the metadata {', '.join(dropped)}" if dropped else ""
    return Rewrite("flash", f"dropped inner names, signatures and repeated constants{metadata}")
