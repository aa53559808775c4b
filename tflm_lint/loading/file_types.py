"""Files that users pass by mistake, and what to pass instead."""

import re
from codecs import BOM_UTF8

_FIRMWARE = "pass the linked ELF image (.elf, .axf, .out), or its linker map"
_MODEL = "convert it to .tflite (tf.lite.TFLiteConverter), and pass that"
DAMAGED_AS_TEXT = (
    "that was saved as text, as PowerShell's `>` does, which cannot be undone; "
    "copy it again as a binary file (`Copy-Item`, or `-OutFile` for a download)"
)
_HEAD = 4096
_SHORTEST_HEADER = 8

_SIGNATURES = (
    (rb"!<(arch|thin)>\n", f"an archive of object files; {_FIRMWARE}"),
    (rb"BC\xc0\xde", f"an LLVM bitcode object file; {_FIRMWARE}"),
    (rb"\x89HDF\r\n", f"a Keras (HDF5) model; {_MODEL}"),
    (rb"PK\x03\x04.{26}(metadata|config)\.json", f"a Keras model; {_MODEL}"),
    (
        rb"PK\x03\x04.{26}[^\0]{0,200}data\.pkl",
        "a PyTorch model; convert it to .tflite (ai-edge-torch), and pass that",
    ),
    (rb"PK\x03\x04|\x1f\x8b\x08", "a compressed archive; unpack it, and pass the files inside"),
    # Protocol buffers have no signature, but these two open with their version field.
    (rb"\x08\x01\x12", f"a TensorFlow SavedModel; {_MODEL}"),
    (
        rb"\x08[\x03-\x10][\x12\x1a\x22\x28\x32\x3a]",
        "an ONNX model; convert it to .tflite (onnx2tf), and pass that",
    ),
    (rb"\xff\xfe.{0,40}T\0F\0L\x003\0", f"a model {DAMAGED_AS_TEXT}"),
    (rb"\xff\xfe.\0|\xfe\xff\0", "UTF-16 text; save it as UTF-8"),
    (rb"(?i)\s*<(!doctype )?html", "a web page, not the file that it shows; download the raw file"),
)
_ERASED_FLASH = b"\xff" * 4

SAVED_MODEL_FOLDER = f"a TensorFlow SavedModel folder; {_MODEL}"


def mistaken_type(data: bytes) -> str | None:
    """Why a file that is neither ELF nor a model cannot be a map or C source either."""
    head = data[:_HEAD].removeprefix(BOM_UTF8)
    for signature, advice in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return advice
    if len(data) < _SHORTEST_HEADER:
        return f"truncated: it has only {len(data)} bytes"
    if b"\0" in head or _ERASED_FLASH in head:
        return f"not an ELF image, a .tflite model or a flash image with a program; {_FIRMWARE}"
    return None
