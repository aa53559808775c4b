"""TFLM as of 23 October 2026, as far as its 64-bit Python wheel shows it."""

from dataclasses import replace
from datetime import date

from tflm_lint.runtime.revisions import r2026_08
from tflm_lint.runtime.revisions.revision import Struct

# The wheel of 9 October is the last without this revision's change.
SINCE = date(2026, 10, 10)

REVISION = replace(
    r2026_08.REVISION,
    date=date(2026, 10, 23),
    structs={
        **r2026_08.REVISION.structs,
        # It gained a pointer to the option `quant_spec`, and that option's length.
        "TfLiteFullyConnectedParams": Struct(16, long_enums=24),
    },
)
