"""Random Xtensa programs, as bytes, and a way to run them under QEMU."""

import random
import struct
import subprocess

from tflm_lint.arch.xtensa.encoding import decode, ops_in
from tflm_lint.image.firmware import Architecture, Firmware, Section

CODE, DATA = 0x1000_0000, 0x2000_0000
DATA_SIZE = 0x10_0000
_STACK = DATA + DATA_SIZE - 0x100
_AREA = 0x500  # each case has one: inputs, scratch memory, then what the case leaves behind
_FLOATS, _SCRATCH, _RESULTS = 0x40, 0x80, 0x380
_WORKING = range(2, 15)  # a0 and a1 belong to the calling convention, and a15 points at the area
_SPECIAL = (3, 4, 12, 16, 17)  # SAR, BR, SCOMPARE1 and the two halves of the accumulator
_EDGES = (0, 1, 2, 31, 32, 255, 0x7FFF, 0x8000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0xFFFF8000)
_REALS = (0.0, -0.0, 0.5, 1.5, 2.5, -2.5, 1e-40, 3e38, -3e38, 2.0**31, -(2.0**31), 2.0**32)
_ACCESSES = ("l8ui", "l16ui", "l16si", "l32i", "s8i", "s16i", "s32i", "s32c1i", "lsi", "ssi")
_DIVISIONS = ("quou", "quos", "remu", "rems")


def wide(op0=0, t=0, s=0, r=0, rest=0):
    return (op0 | t << 4 | s << 8 | r << 12 | rest << 16).to_bytes(3, "little")


def movi(register, value):
    return wide(2, register, value >> 8 & 15, 10, value & 0xFF)


def mov(to, source):
    return wide(0, source, source, to, 0x20)


def jump(distance):
    """Over `distance` bytes."""
    return (6 | (distance - 1 & 0x3FFFF) << 6).to_bytes(3, "little")


def entry(frame):
    return (0x136 | frame // 8 << 12).to_bytes(3, "little")


RETW, NOP, SYSCALL = wide(0, 9), wide(0, 15, 0, 2), wide(0, 0, 0, 5)


def firmware_of(code, *symbols):
    section = Section(".text", CODE, CODE, len(code), False, True, True, 0)
    return Firmware("program", Architecture("xtensa"), (section,), symbols, data=bytes(code))


class Program:
    """Cases that each load the registers, run some instructions, and store the registers."""

    def __init__(self, seed, has_fpu):
        self.random = random.Random(seed)
        self.has_fpu = has_fpu
        self.code, self.data, self.cases = bytearray(), bytearray(), []
        self.load(1, _STACK)

    def load(self, register, value):
        padding = -(len(self.code) + 3) % 4
        self.code += jump(padding + 4) + bytes(padding) + struct.pack("<I", value)
        self.code += wide(1, register, 15, 15, 0xFF)

    def word(self):
        pick = self.random.choice
        return pick((pick(_EDGES), self.random.getrandbits(32), self.random.getrandbits(6)))

    def real(self):
        usual = self.random.uniform(-1, 1) * 10 ** self.random.randint(-3, 10)
        value = self.random.choice((usual, usual, usual, self.random.choice(_REALS)))
        return struct.pack("<f", value)

    def case(self, write_body):
        self.load(15, DATA + len(self.data))
        self.data += b"".join(struct.pack("<I", self.word()) for _ in range(16))
        self.data += b"".join(self.real() for _ in range((_RESULTS - _FLOATS) // 4))
        self.data += bytes(_AREA - _RESULTS)
        special = _SPECIAL if not self.has_fpu else _SPECIAL[:3]
        special = [number for number in special if self.has_fpu or number != 4]
        for index, number in enumerate(special):
            self.code += wide(2, 2, 15, 2, index) + wide(0, 2, number & 15, number >> 4, 0x13)
        if 17 in special:  # the high half is only defined as a multiplication leaves it
            self.code += wide(4, 2, 2, 0, 0x74)
        self._each_register(2, 0, 0, _FLOATS)
        start = len(self.code)
        write_body()
        self.cases.append(bytes(self.code[start:]))
        self._each_register(6, 4, _RESULTS // 4, _RESULTS + 0x40)
        for index, number in enumerate(special):
            self.code += wide(0, 2, number & 15, number >> 4, 3)
            self.code += wide(2, 2, 15, 6, (0xE0, 0xE1, 0xEF, 0xDF, 0xDE)[index])

    def _each_register(self, access, float_access, first, first_float):
        for number in _WORKING:
            self.code += wide(2, number, 15, access, first + number)
        for number in range(16) if self.has_fpu else ():
            self.code += wide(3, number, 15, float_access, first_float // 4 + number)

    def instruction(self, encodings):
        """One that touches only the working registers and the scratch memory, and cannot fault."""
        word = self.random.choice(encodings[self.random.choice(sorted(encodings))])
        op = decode(word)
        code = word.to_bytes(op.size, "little")
        if op.name in _DIVISIONS:
            return wide(6, 5, op.t, 2, 0) + movi(op.t, 7) + code  # past `bnez`, if it is not zero
        if op.name in ("sll", "sra"):  # each is only defined after its own way to set the amount
            return wide(0, 0, self.random.choice(_WORKING), op.name == "sll", 0x40) + code
        if self.has_fpu and op.reach is None:  # within a block, QEMU loses writes to booleans
            return jump(0) + code + jump(0)
        return code + movi(2, self.random.getrandbits(11)) if op.reach is not None else code

    def finish(self):
        """Returns the address at which the cases end, and the writing of the data begins."""
        self.code += jump(0)
        end = CODE + len(self.code)
        self.load(3, DATA)
        self.load(4, len(self.data))
        self.code += movi(6, 1) + movi(2, 13) + SYSCALL + movi(6, 0) + movi(2, 118) + SYSCALL
        return end

    def case_at(self, offset):
        code = self.cases[offset // _AREA]
        return f"byte {offset % _AREA:#x} after {[op for _, op in ops_in(code, 0)]}"

    def run_in_qemu(self, cpu, folder):
        header = struct.pack(
            "<4s5B7xHHIIIIIHHHHHH", b"\x7fELF", 1, 1, 1, 0, 0, 2, 94, 1, CODE, 52, 0, 0x300,
            52, 32, 2, 0, 0, 0,
        )  # fmt: skip
        code = self.code + bytes(-len(self.code) % 0x1000)
        header += struct.pack("<8I", 1, 0x1000, CODE, CODE, len(code), len(code), 5, 0x1000)
        offset = 0x1000 + len(code)
        header += struct.pack("<8I", 1, offset, DATA, DATA, len(self.data), DATA_SIZE, 6, 0x1000)
        path = folder / "program"
        path.write_bytes(header.ljust(0x1000, b"\0") + code + self.data)
        path.chmod(0o755)
        command = ["qemu-xtensa", "-cpu", cpu, path]
        return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout


def encodings_of(names, seed=0):
    """Random encodings by name. Fields are drawn blindly, so QEMU judges the decoding too."""
    generator = random.Random(seed)
    found = {name: [] for name in names}
    for op0 in (0, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13):
        for _ in range(60_000 if op0 == 0 else 6_000):
            word = _candidate(generator, op0)
            op = decode(word)
            if op.name in found and _is_safe(op, word):
                found[op.name].append(word)
    assert all(found.values()), [name for name, words in found.items() if not words]
    return found


def _candidate(generator, op0):
    word = generator.getrandbits(16 if op0 >= 8 else 24) & ~15 | op0
    if op0 in (2, 3, 8, 9) and generator.random() < 0.8:
        word |= 15 << 8  # based on a15
    if op0 == 0 and generator.random() < 0.3:
        word = word & 0xFFFF | generator.choice((0x40, 0x60, 0xFA)) << 16  # these have subtables
    if op0 in (0, 4) and generator.random() < 0.3:
        word &= ~(15 << generator.choice((4, 8, 12)))  # many forms need a field to be zero
    if op0 == 6 and word >> 4 & 3 == 1:
        return word & 0xFFF | 2 << 12  # each branch skips the three bytes after it
    if op0 == 12 and word & 0x80:
        return word & 0x0FCF | 1 << 12
    return word & 0xFFFF | 2 << 16 if op0 in (6, 7) else word


def _is_safe(op, word):
    name = op.name
    if name in _ACCESSES:
        is_load = name.startswith("l")
        return op.s == 15 and op.t in _WORKING and (is_load or op.constant < _RESULTS - 16)
    if op.reach is not None:
        return op.s in _WORKING and (word & 15 != 7 or op.t in _WORKING)
    if name in ("mov", "addi", "nsa", "nsau", "movi"):
        return op.t in _WORKING and (name == "movi" or op.s in _WORKING)
    if name in ("ssr", "ssl", "ssa8l", "ssa8b", "ssai"):
        return op.t == 0 and op.s in _WORKING
    if name.endswith(".aa"):
        return op.s in _WORKING and op.t in _WORKING
    if name in ("srl", "sra", "neg", "abs", "const.s"):
        return op.s <= (name != "srl" and name != "sra") * 3 and {op.r, op.t} <= set(_WORKING)
    if name in ("sll", "mov.s", "abs.s"):
        return (name != "sll" or op.t == 0) and {op.r, op.s} <= set(_WORKING)
    return {op.r, op.s, op.t} <= set(_WORKING)
