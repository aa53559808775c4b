"""The command line. Each command imports what it needs, so that the others start fast."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn

import click

from tflm_lint.core.errors import InputError, parse_option
from tflm_lint.core.version import __version__
from tflm_lint.output.formats import ARENA_FORMATS, CHECK_FORMATS, render_arena, render_check
from tflm_lint.output.printable import printable
from tflm_lint.vocabulary import KERNEL_LIBRARIES

_FINDINGS, _TROUBLE, _INTERRUPTED = 1, 2, 130

_target = click.option("--target", metavar="NAME|FILE", help="A board, a part number or a profile.")
_kernels = click.option("--kernels", metavar="NAME", help=f"{', '.join(KERNEL_LIBRARIES)}.")
_config = click.option("--config", metavar="FILE", help="In place of the nearest tflm-lint.toml.")


def _format(formats: Collection[str]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    choice = click.Choice(list(formats), case_sensitive=False)
    return click.option("--format", "format_", type=choice, default="text", help="What to print.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tflm-lint", message="%(prog)s %(version)s")
def commands() -> None:
    """Check that a TensorFlow Lite Micro model will load and run, before you flash it."""


@commands.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@_target
@_kernels
@click.option("--arena", metavar="SYMBOL", help="The variable that is the tensor arena.")
@click.option("--arena-size", metavar="SIZE", help="The arena's size, such as 30K.")
@_config
@click.option("--baseline", metavar="FILE", help="An earlier JSON report to compare with.")
@click.option("--strict", is_flag=True, help="Also fail on warnings and unchecked rules.")
@click.option("--no-replay", is_flag=True, help="Do not emulate the firmware's set-up code.")
@click.option("--source-root", metavar="DIR", help="Where sources are. Default: the git top level.")
@click.option("--category", metavar="NAME", help="Names this firmware variant in SARIF.")
@_format(CHECK_FORMATS)
@click.option("--output", multiple=True, metavar="FORMAT=FILE", help="Also write this file.")
def check(files: Sequence[str], format_: str, output: Sequence[str], **options: Any) -> int:
    """Check an ELF image, a linker map, .tflite models or C arrays, in any order.

    Exits with 0 when the check passes, 1 when it fails, and 2 when it cannot be made.
    """
    from tflm_lint.commands.check import check as run_check
    from tflm_lint.core.files import replace_file
    from tflm_lint.output.progress import progress_on_terminal

    destinations = _destinations(output)
    with progress_on_terminal() as progress:
        report = run_check(*files, **options, progress=progress)
        rendered = {name: render_check(name, report) for name in {format_, *destinations.values()}}
    # Only the baseline is meant to be replaced by a later run.
    sources = {os.path.realpath(file.path) for file in report.inputs if file.kind != "baseline"}
    for path in destinations:
        if os.path.realpath(path) in sources:
            raise InputError(f"{path}: --output would overwrite one of the inputs")
    _print(rendered[format_])
    for path, name in destinations.items():
        replace_file(path, click.unstyle(rendered[name]))
    return 0 if report.passed else _FINDINGS


def _destinations(outputs: Sequence[str]) -> dict[Path, str]:
    from tflm_lint.core.toml_table import pick

    destinations: dict[Path, str] = {}
    for output in outputs:
        name, _, file = output.partition("=")
        if not file:
            raise InputError(
                f"--output: expected FORMAT=FILE, as in sarif=out.sarif, not {output!r}"
            )
        path = Path(file).expanduser()  # not every shell expands a `~` after `=`
        if path in destinations:
            raise InputError(f"--output: {file} is named twice")
        chosen = parse_option("--output", name, lambda word: pick(word, CHECK_FORMATS, "format"))
        destinations[path] = str(chosen)
    return destinations


@commands.command()
@click.argument("file", metavar="MODEL")
@_target
@_kernels
@click.option("--planner", metavar="greedy|linear", help="The memory planner. Default: greedy.")
@click.option("--margin", metavar="10%", help="Room to keep free: a share, or a size.")
@_config
@_format(ARENA_FORMATS)
def arena(format_: str, **options: Any) -> int:
    """Explain the arena that a model needs, buffer by buffer.

    Exits with 1 when the model will not run.
    """
    from tflm_lint.commands.arena import explain_arena
    from tflm_lint.output.progress import progress_on_terminal

    with progress_on_terminal() as progress:
        progress("Planning the arena")
        report = explain_arena(**options)
    problems = report.largest.problems
    if problems and format_ in ("header", "svg"):
        click.echo(printable(f"error: {report.model.name}: {'; '.join(problems)}"), err=True)
    else:
        _print(render_arena(format_, report))
    return _FINDINGS if problems else 0


@commands.command()
@click.argument("rule", required=False)
def explain(rule: str | None) -> None:
    """List the rules, or print the page of one."""
    from tflm_lint.core.toml_table import pick
    from tflm_lint.output.columns import columns
    from tflm_lint.rules.catalogue import all_rules, page

    rules = all_rules()
    if name := parse_option("explain", rule, lambda word: pick(word, rules, "rule")):
        _print(page(rules[name]))
    else:
        rows = [(found.name, found.level, found.summary) for found in rules.values()]
        _print("\n".join(columns(rows, "<<<", indent="")) + "\n")


@commands.command()
@click.argument("query", default="")
def targets(query: str) -> None:
    """List the boards and parts that --target knows, or those that match QUERY."""
    from tflm_lint.output.columns import columns
    from tflm_lint.targets.lookup import search_targets

    rows = [("name", "core", "kernels", "npu", "memory")]
    for target in search_targets(query):
        memories = (f"{m.name} {m.size / 1024:g}K" for m in target.memories if not m.alias_of)
        traits = (target.core or "", target.kernels or "", target.npu or "")
        rows.append((target.name, *traits, ", ".join(memories)))
    _print("\n".join(columns(rows, "<<<<<", indent="")) + "\n")


@commands.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
def init(files: Sequence[str]) -> None:
    """Write a commented tflm-lint.toml for these files. Never overwrites one."""
    from tflm_lint.commands.init import write_starter

    _print(printable(f"wrote {write_starter([Path(file) for file in files])}") + "\n")


def _print(text: str) -> None:
    """Colour only on a terminal; UTF-8 whatever the locale."""
    coloured = sys.stdout and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    try:
        click.echo((text if coloured else click.unstyle(text)).encode(), nl=False)
    except OSError as error:
        # What stays in the buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as `head` may leave early, which changes neither the verdict nor the files.
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"standard output: cannot write: {error.strerror}") from error


def main() -> NoReturn:
    # A run is short and keeps most of what it makes, so collecting often only costs time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    try:
        sys.exit(commands(prog_name="tflm-lint", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        sys.exit(_INTERRUPTED)
    except InputError as error:
        click.echo(printable(f"error: {error}"), err=True)
    except Exception as error:
        # A traceback would exit with 1, which a gate reads as a verdict on the firmware.
        click.echo(printable(f"error: tflm-lint failed, which is a bug: {error!r}"), err=True)
    sys.exit(_TROUBLE)
