"""What the user declares, where the image shows something else."""

from typing import NamedTuple

from tflm_lint.report import Location


class Contradiction(NamedTuple):
    """A flag or a key of the configuration that is out of date."""

    key: str  # as the configuration spells it
    declared: int | str  # a size in bytes, or a name
    shown: str  # what the image proves, as a clause
    subject: str  # the model or the stack
    location: Location | None = None  # None for a flag
    is_used: bool = False  # it is the less favourable of the two, so the other rules go by it
