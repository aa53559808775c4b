"""A spinner for runs that take long enough to be noticed."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tflm_lint.output.streams import is_terminal

_QUIET_SECONDS = 2.0


@contextmanager
def progress_on_terminal(delay: float = _QUIET_SECONDS) -> Iterator[Callable[[str], None]]:
    """Yields a function that takes the name of each step as it starts."""
    steps = ["Starting"]
    if not is_terminal(sys.stderr):
        yield steps.append
        return

    def show() -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        spinner = Spinner("dots")

        def current() -> Spinner:
            spinner.update(text=steps[-1])
            return spinner

        console = Console(stderr=True)
        shown.enter_context(Live(console=console, get_renderable=current, transient=True))

    with ExitStack() as shown:
        timer = threading.Timer(delay, show)
        timer.start()
        try:
            yield steps.append
        finally:
            timer.cancel()
            timer.join()
