"""The emulator against `qemu-xtensa`, on seeded random programs."""

import shutil
import struct

import pytest

from tests.support import xtensa_programs as x
from tflm_lint.arch.xtensa.emulator import Emulator
from tflm_lint.arch.xtensa.semantics import CONDITIONS, STATEMENTS

pytestmark = pytest.mark.skipif(not shutil.which("qemu-xtensa"), reason="needs qemu-xtensa")

# No core of QEMU's has all that the ESP32 has.
INTEGER_CORE, FLOAT_CORE = "dc233c", "de233_fpu"
STEPS = {"div0.s", "sqrt0.s", "recip0.s", "rsqrt0.s", "nexp01.s", "maddn.s", "addexp.s"}
STEPS |= {"mkdadj.s", "mksadj.s", "addexpm.s", "divn.s"}
WRITTEN_BY_HAND = {"nop", "movsp", "rsr", "wsr", "xsr", "rur", "wur", "rsil", "loop", "loopnez"}
WRITTEN_BY_HAND |= {"loopgtz", "lsip", "ssip", "lsx", "lsxp", "ssx", "ssxp", *STEPS}
WRITTEN_BY_HAND |= {"muluh", "mulsh"}  # no core of QEMU's has them
RANDOM = (STATEMENTS.keys() | CONDITIONS.keys()) - WRITTEN_BY_HAND
FLOAT = {name for name in RANDOM if name.endswith(".s")} | {"lsi", "ssi", "rfr", "wfr"}
FLOAT |= {"bt", "bf", "movt", "movf", "andb", "andbc", "orb", "orbc", "xorb"}
FLOAT |= {"salt", "saltu"}


@pytest.fixture(scope="module")
def encodings():
    return x.encodings_of(RANDOM)


def only(encodings, names):
    return {name: encodings[name] for name in names}


def assert_agrees(program, cpu, folder):
    end = program.finish()
    expected = program.run_in_qemu(cpu, folder)
    core = Emulator(x.firmware_of(program.code))
    core.map(x.CODE, x.DATA_SIZE, False, True)
    core.map(x.DATA, x.DATA_SIZE, True, False)
    core.write(x.CODE, program.code)
    core.write(x.DATA, program.data)
    core.pc = x.CODE
    core.run(end, 10_000_000)
    assert core.pc == end
    actual = core.read(x.DATA, len(program.data))
    pairs = zip(struct.iter_unpack("<I", actual), struct.iter_unpack("<I", expected), strict=True)
    for index, ((ours,), (theirs,)) in enumerate(pairs):
        # Cores differ in which NaN they make.
        are_nan = program.has_fpu and min(ours & 0x7FFFFFFF, theirs & 0x7FFFFFFF) > 0x7F800000
        assert ours == theirs or are_nan, f"{ours:#x}, {theirs:#x}: {program.case_at(4 * index)}"


def straight(program, encodings, length):
    def write():
        program.code += b"".join(program.instruction(encodings) for _ in range(length))

    return write


@pytest.mark.parametrize("seed", range(2))
def test_integer_instructions(seed, encodings, tmp_path):
    program = x.Program(seed, has_fpu=False)
    for _ in range(200):
        program.case(straight(program, only(encodings, RANDOM - FLOAT), 12))
    assert_agrees(program, INTEGER_CORE, tmp_path)


@pytest.mark.parametrize("seed", range(2))
def test_float_and_boolean_instructions(seed, encodings, tmp_path):
    program = x.Program(seed, has_fpu=True)
    for _ in range(200):
        program.case(straight(program, only(encodings, FLOAT), 6))
    assert_agrees(program, FLOAT_CORE, tmp_path)


def test_loops(encodings, tmp_path):
    program, plain = x.Program(0, has_fpu=False), only(encodings, RANDOM - FLOAT)

    def write():
        body = b"".join(program.instruction(plain) for _ in range(program.random.randint(1, 30)))
        kind = program.random.choice((8, 9, 10))  # loop, loopnez, loopgtz
        count = program.random.randint({8: 1, 9: 0, 10: -2}[kind], 5)
        program.code += x.movi(3, count) + x.wide(6, 7, 3, kind, len(body) - 1) + body

    for _ in range(100):
        program.case(write)
    assert_agrees(program, INTEGER_CORE, tmp_path)


def test_calls_deeper_than_the_register_file(encodings, tmp_path):
    program = x.Program(0, has_fpu=False)
    adds = only(encodings, ("add", "xor", "addx2", "sub"))

    def call(depth):
        """A function that mixes its registers, calls the next, and mixes them again."""
        rotation, code = program.random.choice((1, 2, 3)), program.code
        skip = len(code)
        code += bytes(3 + -(len(code) + 3) % 4)
        callee = len(code)
        code += x.entry(48)
        for register in range(4, 16):  # only a2 and a3 are passed by every kind of call
            code += x.wide(2, register, 2 + register % 2, 12, register)
        straight(program, adds, 4)()
        if depth:
            call(depth - 1)
        straight(program, adds, 8)()
        code += x.RETW
        code[skip : skip + 3] = x.jump(len(code) - skip - 3)
        if program.random.getrandbits(1):
            program.load(4 * rotation, x.CODE + callee)
            code += x.mov(4 * rotation + 2, 2) + x.mov(4 * rotation + 3, 3)
            code += x.wide(0, 12 + rotation, 4 * rotation)
        else:
            code += x.mov(4 * rotation + 2, 2) + x.mov(4 * rotation + 3, 3)
            distance = (callee - (len(code) & ~3) - 4) // 4
            code += (5 | rotation << 4 | (distance & 0x3FFFF) << 6).to_bytes(3, "little")
        code += x.wide(0, 4 * rotation + 2, 2, 2, 0x80)  # adds the result to a2
        for register in range(4 * rotation, 16):
            code += x.mov(register, 2)

    def write():
        area = x.DATA + len(program.data) - 0x500
        # The outermost frame needs a caller's stack pointer below it, for spills to go by.
        program.code += x.wide(2, 4, 1, 12, 64) + x.wide(2, 5, 1, 12, 0xF4) + x.wide(2, 4, 5, 6)
        call(20)
        program.load(15, area)

    for _ in range(10):
        program.case(write)
    assert_agrees(program, INTEGER_CORE, tmp_path)


def test_indexed_and_advancing_float_accesses(tmp_path):
    program = x.Program(0, has_fpu=True)

    def write():
        pick = program.random.randrange
        program.code += x.wide(2, 3, 15, 12, 64) + x.movi(4, 4 * pick(8))
        for _ in range(6):
            indexed = x.wide(0, 4, 3, pick(16), program.random.choice((0x08, 0x18, 0x48, 0x58)))
            advancing = x.wide(3, pick(16), 3, program.random.choice((8, 12)), pick(8))
            program.code += program.random.choice((indexed, advancing))

    for _ in range(30):
        program.case(write)
    assert_agrees(program, FLOAT_CORE, tmp_path)
