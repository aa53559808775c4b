"""The PlatformIO recipe, in SCons with the targets that PlatformIO gives a build."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import write_config
from tests.support.paths import FIRMWARE, ROOT

BUILD = """
import os
env = DefaultEnvironment(tools=[], ENV=dict(os.environ), BUILD_DIR="out", PROGNAME="app")
image = env.Command("out/app.elf", "linked.elf", Copy("$TARGET", "$SOURCE"))
Default(AlwaysBuild(env.Alias("checkprogsize", image, "echo size")))
env.Depends(AlwaysBuild(env.Alias("upload", image, "echo UPLOADED")), "checkprogsize")
SConscript("check_firmware.py")
"""


def test_a_change_to_the_configuration_alone_stops_the_upload(tmp_path):
    pytest.importorskip("SCons", reason="SCons is not installed")
    shutil.copy(FIRMWARE / "healthy.elf", tmp_path / "linked.elf")
    shutil.copy(ROOT / "examples" / "platformio" / "check_firmware.py", tmp_path)
    (tmp_path / "SConstruct").write_text(BUILD)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def build(*targets):
        command = [sys.executable, "-m", "SCons", *targets]
        environment = os.environ | {"PATH": path}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert "UPLOADED" in build("upload").stdout
    write_config(tmp_path, 'target = "pico"')
    for result in (build(), build("upload")):
        assert result.returncode
        assert "target-mismatch" in result.stdout
        assert "UPLOADED" not in result.stdout
