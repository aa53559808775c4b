"""How attribute values are encoded: the `DW_FORM_*` codes."""

from dataclasses import dataclass
from functools import cached_property

from tflm_lint.core.cursor import Cursor, MalformedError

Value = int | bytes | str

ADDR, STRING, STRP, REF_ADDR, INDIRECT = 0x01, 0x08, 0x0E, 0x10, 0x16
LINE_STRP, IMPLICIT_CONST = 0x1F, 0x21
STRING_INDEXES = frozenset({0x1A, 0x25, 0x26, 0x27, 0x28})
ADDRESS_INDEXES = frozenset({0x1B, 0x29, 0x2A, 0x2B, 0x2C})
UNIT_REFERENCES = frozenset({0x11, 0x12, 0x13, 0x14, 0x15})

_FORMS_BY_SIZE = {
    0: (0x19, IMPLICIT_CONST),  # flag_present
    1: (0x0B, 0x0C, 0x11, 0x25, 0x29),  # data1, flag, ref1, strx1, addrx1
    2: (0x05, 0x12, 0x26, 0x2A),  # data2, ref2, strx2, addrx2
    3: (0x27, 0x2B),  # strx3, addrx3
    4: (0x06, 0x13, 0x1C, 0x28, 0x2C),  # data4, ref4, ref_sup4, strx4, addrx4
    8: (0x07, 0x14, 0x20, 0x24),  # data8, ref8, ref_sig8, ref_sup8
    16: (0x1E,),  # data16
}
_OFFSETS = (STRP, 0x17, 0x1D, LINE_STRP, 0x1F20, 0x1F21)  # sec_offset, strp_sup, GNU's *_alt
# sdata, udata, ref_udata, strx, addrx, loclistx, rnglistx, and GNU's addr_index and str_index
_LEB128 = frozenset({0x0D, 0x0F, 0x15, 0x1A, 0x1B, 0x22, 0x23, 0x1F01, 0x1F02})
_BLOCK_LENGTH_SIZES = {0x0A: 1, 0x03: 2, 0x04: 4}  # block1, block2, block4
_LEB128_BLOCKS = (0x09, 0x18)  # block, exprloc
_DWARF64 = 0xFFFFFFFF


def initial_length(cursor: Cursor) -> tuple[int, int]:
    """Where the table that starts here ends, and the size of the offsets in it."""
    length, offset_size = cursor.integer(4), 4
    if length == _DWARF64:
        length, offset_size = cursor.integer(8), 8
    return cursor.position + length, offset_size


@dataclass(frozen=True)
class Encoding:
    """The sizes that a unit's attribute values depend on."""

    version: int
    address_size: int
    offset_size: int

    @cached_property
    def sizes(self) -> dict[int, int]:
        """The size of each form that always has the same one."""
        return {
            **{form: size for size, forms in _FORMS_BY_SIZE.items() for form in forms},
            **dict.fromkeys(_OFFSETS, self.offset_size),
            ADDR: self.address_size,
            REF_ADDR: self.address_size if self.version == 2 else self.offset_size,
        }

    def read(self, cursor: Cursor, form: int) -> Value:
        if (size := self.sizes.get(form)) is not None:
            return cursor.integer(size)
        if form in _LEB128:
            return cursor.uleb128()
        if form == STRING:
            return cursor.text()
        if form in _LEB128_BLOCKS:
            return cursor.take(cursor.uleb128())
        if form in _BLOCK_LENGTH_SIZES:
            return cursor.take(cursor.integer(_BLOCK_LENGTH_SIZES[form]))
        raise MalformedError
