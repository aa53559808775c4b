"""In platformio.ini: `extra_scripts = post:check_firmware.py`."""

from SCons.Script import DefaultEnvironment

IMAGE = "$BUILD_DIR/${PROGNAME}.elf"

# The size check runs in every build and before every upload. The link does not, so a check
# attached to it would miss a change to tflm-lint.toml or to a model file.
DefaultEnvironment().AddPostAction("checkprogsize", f'tflm-lint check "{IMAGE}"')
