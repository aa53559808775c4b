"""A copy of the fixtures' firmware that a test can edit and build again."""

import importlib
import shutil
import sys
from functools import cache
from unittest import mock

from tests.support.command import run
from tests.support.paths import MODELS, ROOT, needs_program

needs_compiler = needs_program("arm-none-eabi-g++")


@cache
def recipe():
    with mock.patch("sys.path", [str(ROOT / "fixtures"), *sys.path]):
        return importlib.import_module("build")


def build_library(folder):
    """The stand-in and the board, which no test edits."""
    build = recipe()
    shutil.copytree(ROOT / build.SOURCES, folder / build.SOURCES)
    build.write_includes(folder)
    sources = build.BOARD + build.LIBRARY
    objects = [build.compile_source(s, build.GCC, build.STATIC_MEMORY, folder) for s in sources]
    return [str(folder / name) for name in objects]


class Project:
    """An application in `apps/main.cc`, and the digits model in `models/model.cc`."""

    def __init__(self, folder, library):
        self.folder, self._library = folder, library
        self.sources = folder / recipe().SOURCES
        shutil.copytree(ROOT / recipe().SOURCES, self.sources)
        self.model = self.sources / "models" / "model.cc"
        self.main = self.sources / "apps" / "main.cc"
        self.image = folder / "app.elf"
        self.embed("case_mnist_int8")

    def embed(self, model):
        assert run("embed", MODELS / f"{model}.tflite", "-o", self.model).code == 0

    def use(self, app):
        shutil.copyfile(self.sources / "apps" / f"{app}.cc", self.main)

    def build(self, flags="", **sizes):
        build = recipe()
        flags = f"{build.STATIC_MEMORY} {flags}"
        own = [
            build.compile_source(s, build.GCC, flags, self.folder)
            for s in ("apps/main", "models/model")
        ]
        build.link(build.Fixture("app", **sizes), own + self._library, self.folder)

    def check(self, *options):
        return run("check", self.image, "--source-root", self.folder, *options)

    def rules_broken(self, *options):
        report = self.check("--format", "json", *options).json
        return sorted({f["rule"] for f in report["findings"] if f["level"] != "note" or f["fix"]})

    def contents(self):
        return {path: path.read_bytes() for path in self.sources.rglob("*") if path.is_file()}
