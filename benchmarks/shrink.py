"""What `shrink` reaches, and how long it takes: `python -m benchmarks.shrink MODEL... [OPTION...]`.

Options, such as `--max-extra-work=1000%`, go to the command. Its time includes the run of both
models in TFLM's wheel, where the extra `verify` is installed.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT = 10  # seconds for a model


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(model: Path, options: list[str], folder: Path) -> bool:
    command = [sys.executable, "-m", "tflm_lint", "shrink", model, "-o", folder / "small.tflite"]
    command += ["--kernels=cmsis-nn-dsp", "--format=json", *options]
    start = cpu_seconds()
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    seconds = cpu_seconds() - start
    if done.returncode not in (0, 1):
        sys.exit(f"exit {done.returncode}: {model}")
    report = json.loads(done.stdout)
    if report["problems"]:
        print(f"| {model.stem} | {report['problems'][0]} |", flush=True)
        return True
    before, after = report["before"], report["after"]
    cells = [model.stem, f"{before['minimum']:,}", f"{after['minimum']:,}"]
    cells += (
        f"{(after[name] - before[name]) / max(before[name], 1):+.0%}"
        for name in ("minimum", "file_size", "macs")
    )
    cells += (
        report["verification"]["status"],
        f"{seconds:.1f} s",
        "yes" if seconds < LIMIT else "NO",
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    return seconds < LIMIT


def main(arguments: list[str]) -> int:
    options = [each for each in arguments if each.startswith("-")]
    models = [Path(each) for each in arguments if each not in options]
    if not models:
        sys.exit(__doc__)
    titles = (
        "Model",
        "Before",
        "After",
        "Arena",
        "File",
        "MACs",
        "Outputs",
        "CPU",
        f"Under {LIMIT} s",
    )
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    with tempfile.TemporaryDirectory() as folder:
        met = [measure(model, options, Path(folder)) for model in models]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
