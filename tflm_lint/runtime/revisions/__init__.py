"""What differs by revision of TFLM: one file for each that is modelled, and the signs of age."""

from tflm_lint.runtime.revisions import r2026_08, r2026_10
from tflm_lint.runtime.revisions.dates import Period
from tflm_lint.runtime.revisions.revision import Revision

MODELLED = r2026_08.REVISION  # the default, as its figures were measured on 32-bit targets
NEWEST = r2026_10.REVISION


def revision_for(period: Period) -> Revision:
    """The newest needs a little more, so it stands for a period that may be either."""
    may_be_newest = period.is_since(r2026_10.SINCE) is not False
    return NEWEST if period.since and period.since > MODELLED.date and may_be_newest else MODELLED
