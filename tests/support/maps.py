"""Small maps of one made-up program, one for each linker."""

from tests.support.paths import ROOT
from tflm_lint.image.maps import read_map

SAMPLES = ROOT / "tests" / "image" / "maps" / "samples"
LINKERS = ("gnu", "lld", "armlink", "iar")


def sample_text(linker):
    return (SAMPLES / f"{linker}.map").read_text()


def sample_map(linker, edits=None):
    """The sample, read after each key of `edits` is replaced by its value."""
    text = sample_text(linker)
    for old, new in (edits or {}).items():
        assert old in text
        text = text.replace(old, new)
    return read_map("app.map", text)
