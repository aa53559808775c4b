"""Instructions that can be searched for as bytes, where code is not decoded."""


def argument_loads(machine: str | None, value: int) -> tuple[bytes, ...]:
    """The instructions that pass a small constant as a method's first argument."""
    match machine:
        case "arm":  # movs r1
            return (bytes([value, 0x21]),)
        case "riscv":  # li a1
            return ((value << 20 | 0x593).to_bytes(4, "little"),)
        case "xtensa":  # movi.n a11, movi a11
            return bytes([value & 0xF0 | 0xC, value << 4 & 0xF0 | 0xB]), bytes([0xB2, 0xA0, value])
    return ()
