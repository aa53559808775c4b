"""Holds `op-wrong-result` against real results: `python -m benchmarks.same_results [MODEL]...`.

Runs each model in the `tflite-micro` wheel and in LiteRT on the same random inputs. A difference
beyond rounding that tflm-lint does not report is a miss, and a report without one is a false
alarm. Needs Linux, `tflite-micro` and `ai-edge-litert`.
"""

import argparse
import multiprocessing
import os
import re
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime as micro

from benchmarks.varied_models import varied_models
from tflm_lint.model.graph import Model, Tensor
from tflm_lint.model.reader import read_model
from tflm_lint.runtime.kernels.miscomputations import ROUNDING_STEPS
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.simulate import simulate
from tflm_lint.runtime.wrong_results import check_results

ARENA_SIZE = 2 << 20
INFERENCES = 3
SECONDS = 60
FLOAT_ROUNDING = 1e-3  # of the largest value

Results = list[np.ndarray]


def random_inputs(model: Model) -> list[list[np.ndarray]]:
    dice = np.random.default_rng(0)
    main = model.subgraphs[0]

    def values(tensor: Tensor) -> np.ndarray:
        if tensor.type == "FLOAT32":
            return dice.uniform(-4, 4, tensor.shape)
        low, high = {"INT8": (-128, 127), "UINT8": (0, 255), "INT16": (-8000, 8000)}.get(
            tensor.type, (-9, 9) if tensor.type == "INT32" and len(main.operators) == 1 else (0, 1)
        )
        return dice.integers(low, high, tensor.shape, endpoint=True)

    tensors = [main.tensors[index] for index in main.inputs]
    return [
        [np.asarray(values(each)).astype(each.type.lower()) for each in tensors]
        for _ in range(INFERENCES)
    ]


def run_tflm(model: Model) -> Results:
    interpreter = micro.Interpreter.from_bytes(
        model.data, arena_size=ARENA_SIZE + 8 * len(model.data)
    )
    results = []
    for inputs in random_inputs(model):
        for position, value in enumerate(inputs):
            interpreter.set_input(value, position)
        interpreter.invoke()
        outputs = range(len(model.subgraphs[0].outputs))
        results += (interpreter.get_output(position).copy() for position in outputs)
    return results


def run_litert(model: Model) -> Results:
    interpreter = Interpreter(
        model_content=model.data, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    main, results = model.subgraphs[0], []
    for inputs in random_inputs(model):
        for index, value in zip(main.inputs, inputs, strict=True):
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        results += map(interpreter.get_tensor, main.outputs)
    return results


def isolated(run: Callable[[Model], Results], model: Model) -> Results | None:
    """Both runtimes abort on some models, so each gets a process. None if it fails."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def work() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sender.send(run(model))

    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(SECONDS) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def difference(model: Model, got: Results, intended: Results) -> str | None:
    main = model.subgraphs[0]
    for index, ours, theirs in zip(main.outputs * INFERENCES, got, intended, strict=True):
        if ours.size != theirs.size:
            return f"shape {ours.shape} for {theirs.shape}"
        ours, theirs = (np.nan_to_num(each.ravel().astype(float)) for each in (ours, theirs))
        type = main.tensors[index].type
        largest = np.abs(theirs).max(initial=1)
        allowed = FLOAT_ROUNDING * largest if type == "FLOAT32" else ROUNDING_STEPS.get(type, 0)
        errors = np.abs(ours - theirs)
        if errors.max(initial=0) > allowed:
            return f"{np.mean(errors > allowed):.0%} of values, by up to {errors.max():.4g}"
    return None


def judge(
    model: Model, runtime: Runtime, run: Callable[[Model], Results | None]
) -> tuple[str, str]:
    """The outcome, and its details."""
    if simulate(model, runtime).faults:
        return "reported by another rule", ""
    if (intended := isolated(run_litert, model)) is None:
        return "refused by LiteRT", ""
    wrong = check_results(model, runtime).wrong
    reported = "; ".join(each.cause for each in wrong)
    got = run(model)
    found = "fails" if got is None else difference(model, got, intended)
    if found:
        return ("different, and reported" if reported else "MISSED"), found
    if any(each.is_certain for each in wrong):
        return "FALSE ALARM", reported
    return ("same, with a warning" if wrong else "same, and passed"), ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="instead of the generated ones")
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--match", default="", help="only the models whose name matches")
    options = parser.parse_args()
    given = [(path.name, path.read_bytes()) for path in options.models]
    outcomes: Counter[str] = Counter()
    for name, data in given or varied_models(options.rounds):
        if not re.search(options.match, name):
            continue
        outcome, details = judge(read_model(data), Runtime(), lambda each: isolated(run_tflm, each))
        outcomes[outcome] += 1
        if outcome.isupper():
            print(f"{outcome} {name}: {details}", flush=True)
    print(*(f"{count:5} {outcome}" for outcome, count in outcomes.most_common()), sep="\n")
    return int(any(map(str.isupper, outcomes)))


if __name__ == "__main__":
    sys.exit(main())
