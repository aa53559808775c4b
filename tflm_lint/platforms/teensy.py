from tflm_lint.core.sizes import KIB
from tflm_lint.image.firmware import LinkRegion
from tflm_lint.platforms.interface import Platform

_CODE_BANKS = "_itcm_block_count"
_BANK, _RAM, _DTCM = 32 * KIB, 512 * KIB, 0x2000_0000


class Teensy4(Platform):
    """Teensyduino for the Teensy 4, which copies constants to RAM unless told otherwise."""

    markers = (_CODE_BANKS,)
    const_qualifier = "PROGMEM"

    def link_regions(self, regions: list[LinkRegion]) -> list[LinkRegion]:
        """ITCM and DTCM share one RAM, and the script gives each all of it."""
        code = (self.firmware.address_of(_CODE_BANKS) or 0) * _BANK
        others = (region for region in regions if region.name not in ("ITCM", "DTCM"))
        return [
            LinkRegion("ITCM", 0, code, "rwx"),
            LinkRegion("DTCM", _DTCM, _RAM - code, "rwx"),
            *others,
        ]
