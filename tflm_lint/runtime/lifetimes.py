"""When each tensor and scratch buffer is live, in the steps that TFLM counts.

Every operator is a step, and so is every entry to a subgraph. A called subgraph's steps lie within
those of the operator that calls it, once for each call.
"""

from dataclasses import dataclass

from tflm_lint.model.graph import OPTIONAL_TENSOR, Model, Operator, Subgraph

NEVER = -1  # TFLM plans a tensor that nothing touches too, as if it were live at this step


@dataclass(slots=True)
class Lifetime:
    """The first and the last step at which something is in use."""

    first: int = NEVER
    last: int = NEVER


class Timeline:
    """The steps of a model, with the lifetime of each tensor and operator."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.steps: list[tuple[Subgraph, Operator | None]] = []  # None: the subgraph is entered
        self.tensors = [[Lifetime() for _ in subgraph.tensors] for subgraph in model.subgraphs]
        self.operators = [[Lifetime() for _ in subgraph.operators] for subgraph in model.subgraphs]
        self._enter(model.subgraphs[0])

    def _enter(self, subgraph: Subgraph) -> None:
        self.steps.append((subgraph, None))
        inputs = self._lifetimes(subgraph, subgraph.inputs)
        self._begin(inputs)
        self._extend(inputs)
        for operator in subgraph.operators:
            self.steps.append((subgraph, operator))
            made = self._lifetimes(subgraph, operator.outputs)
            made.append(self.operators[subgraph.index][operator.index])
            self._begin(made)
            for index in operator.called_subgraphs:
                self._enter(self._model.subgraphs[index])
            self._extend(made + self._lifetimes(subgraph, operator.inputs))
        outputs = self._lifetimes(subgraph, subgraph.outputs)
        self._begin(outputs)
        self._extend(outputs)

    def _lifetimes(self, subgraph: Subgraph, indices: tuple[int, ...]) -> list[Lifetime]:
        lifetimes = self.tensors[subgraph.index]
        return [lifetimes[index] for index in indices if index != OPTIONAL_TENSOR]

    def _begin(self, lifetimes: list[Lifetime]) -> None:
        for lifetime in lifetimes:
            if lifetime.first == NEVER:
                lifetime.first = len(self.steps) - 1

    def _extend(self, lifetimes: list[Lifetime]) -> None:
        for lifetime in lifetimes:
            lifetime.last = len(self.steps) - 1
