"""The partition table that an ESP-IDF, PlatformIO or Arduino build leaves beside its image."""

import hashlib
from dataclasses import replace
from pathlib import Path

from tflm_lint.core.errors import InputError
from tflm_lint.core.files import read_bytes
from tflm_lint.core.sizes import KIB
from tflm_lint.image.firmware import Firmware
from tflm_lint.image.flash.partitions import read_partitions
from tflm_lint.report import Input

_PLACES = ("partition_table/partition-table.bin", "partitions.bin", "{}.partitions.bin")


def with_partition(image: Firmware) -> tuple[Firmware, list[Input]]:
    """The image with the partition that it is flashed to, and the file that says so."""
    if image.flash and image.flash.partition:
        return replace(image, partition=image.flash.partition), []
    location = Path(image.path)
    for path in (location.parent / place.format(location.stem) for place in _PLACES):
        try:
            data = read_bytes(path, 64 * KIB, "a partition table")
        except (InputError, OSError):
            continue
        if applications := [p for p in read_partitions(data) if p.is_application]:
            # The factory partition has the lowest subtype, and the first for updates the next.
            partition = min(applications, key=lambda each: each.subtype)
            record = Input(path.as_posix(), "partitions", hashlib.sha256(data).hexdigest())
            return replace(image, partition=partition), [record]
    return image, []
