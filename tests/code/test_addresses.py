import subprocess

from tests.support.paths import needs_program
from tflm_lint.code.addresses import Addresses
from tflm_lint.code.program import load_program
from tflm_lint.loading.inputs import read_inputs

CHOICES = range(8)
SOURCE = (
    "void (*volatile handler)(void); volatile int sink;\n"
    + "".join(f"void on_{n}(void) {{ sink = {n}; }}\n" for n in CHOICES)
    + "void choose(int mode) { switch (mode) {\n"
    + "".join(f"case {n}: handler = on_{n}; sink += {n}; break;\n" for n in CHOICES)
    + "} }\n"
)


@needs_program("riscv64-unknown-elf-gcc")
def test_an_address_that_is_built_in_a_case_of_a_switch_is_seen(tmp_path):
    (tmp_path / "app.c").write_text(SOURCE)
    flags = ["-march=rv32imc", "-mabi=ilp32", "-O1", "-nostdlib", "-echoose", "-o", "app.elf"]
    subprocess.run(["riscv64-unknown-elf-gcc", "app.c", *flags], cwd=tmp_path, check=True)
    firmware = read_inputs([tmp_path / "app.elf"]).firmware
    constants = Addresses(load_program(firmware)).constants(firmware.symbol("choose").address)
    assert {firmware.symbol(f"on_{n}").address for n in CHOICES} <= constants
