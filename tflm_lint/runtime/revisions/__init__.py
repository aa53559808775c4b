"""What differs by revision of TFLM: one file for each that is modelled, and the signs of age."""

from tflm_lint.runtime.revisions import r2026_08

MODELLED = r2026_08.REVISION
