"""The action's shell steps, run as the runner runs them."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.support.command import run
from tests.support.paths import FIRMWARE, ROOT, needs_package_index, needs_program

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step.get("id", "upload"): step for step in ACTION["runs"]["steps"]}
EXPRESSION = re.compile(r"\$\{\{ (\S+) \}\}")

pytestmark = needs_program("bash")


class Job:
    def __init__(self, folder, **inputs):
        self.folder = folder
        self.summary = folder / "summary"
        self.values = {f"inputs.{k}": v["default"] for k, v in ACTION["inputs"].items()}
        self.values |= {f"inputs.{name.replace('_', '-')}": v for name, v in inputs.items()}
        self.values["steps.python.outputs.python-path"] = sys.executable
        self.values["steps.install.outputs.command"] = str(
            Path(sys.executable).with_name("tflm-lint")
        )

    def run(self, name, **variables):
        step, outputs = STEPS[name], self.folder / f"{name}.outputs"
        outputs.touch()
        environment = {
            **os.environ,
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "GITHUB_WORKSPACE": str(self.folder),
            "RUNNER_OS": "Linux",
            "RUNNER_TEMP": str(self.folder),
            **variables,
            **{
                k: EXPRESSION.sub(lambda m: self.values.get(m[1], ""), v)
                for k, v in step["env"].items()
            },
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        result = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        for line in outputs.read_text().splitlines():
            key, _, value = line.partition("=")
            self.values[f"steps.{name}.outputs.{key}"] = value
        return result

    def output(self, name):
        return self.values.get(f"steps.check.outputs.{name}")


def test_inputs_reach_the_shell_only_through_the_environment():
    assert not [step for step in STEPS.values() if "${{" in step.get("run", "")]


def test_the_job_fails_only_after_the_upload():
    assert list(STEPS)[-3:] == ["store", "upload", "verdict"]


@pytest.mark.parametrize(("image", "code"), [("healthy", 0), ("arena_too_small", 1)])
def test_the_reports_are_written_whatever_the_verdict(tmp_path, image, code):
    name = "my $(touch hacked) app.elf"
    shutil.copy(FIRMWARE / f"{image}.elf", tmp_path / name)
    job = Job(tmp_path, files=f"\r\n  {name}\r\n", target="nucleo-f411re", category="rev-b")
    assert job.run("check").returncode == 0
    assert '"id": "tflm-lint/rev-b/"' in Path(job.output("sarif")).read_text()
    assert job.summary.read_text().startswith(f"## tflm-lint {'failed' if code else 'passed'}")
    assert job.run("verdict").returncode == code
    assert not (tmp_path / "hacked").exists()


def test_bad_input_uploads_nothing_and_fails(tmp_path):
    job = Job(tmp_path, files="--help")
    assert job.run("check").returncode == 0
    assert job.output("sarif") is None
    assert job.run("verdict").returncode == 2


@pytest.fixture
def github():
    """A stand-in for GitHub's API on this machine. It lists `artifacts`, and notes who asks."""
    artifacts, tokens = [], {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            tokens[path] = self.headers.get("Authorization")
            listing = [{k: v for k, v in each.items() if k != "zip"} for each in artifacts]
            body = json.dumps({"artifacts": listing}).encode()
            if path.startswith("/storage"):
                body = artifacts[int(path.rpartition("/")[2])]["zip"]
            self.send_response(302 if path.endswith("/zip") else 200 if artifacts else 403)
            self.send_header("Location", f"/storage/{path.split('/')[-2]}")
            self.end_headers()
            self.wfile.write(body)

    def store(image, branch, day, repository=1):
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as files:
            files.writestr("tflm-lint.json", run("check", FIRMWARE / image, "--format=json").out)
        made_by = {"head_branch": branch, "repository_id": 1, "head_repository_id": repository}
        entry = {"id": len(artifacts), "created_at": day, "expired": False, "workflow_run": made_by}
        artifacts.append(entry | {"zip": archive.getvalue()})

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        variables = {
            "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
            "GITHUB_REPOSITORY": "team/app",
            "GITHUB_BASE_REF": "main",
            "no_proxy": "127.0.0.1",
        }
        yield SimpleNamespace(store=store, variables=variables, tokens=tokens)
        server.shutdown()


def test_a_pull_request_is_compared_with_the_last_report_of_its_base(tmp_path, github):
    github.store("two_models.elf", "main", "01")
    github.store("healthy.elf", "main", "02")
    github.store("two_models.elf", "feature", "03")
    github.store("two_models.elf", "main", "04", repository=2)
    job = Job(tmp_path, files=str(FIRMWARE / "arena_oversized.elf"), token="t", category="a/b")
    assert job.run("baseline", **github.variables).returncode == job.run("check").returncode == 0
    assert "RAM use grew by 31,744 B" in job.summary.read_text()
    assert job.values["steps.baseline.outputs.artifact"] == "tflm-lint-a-b"
    assert github.tokens["/repos/team/app/actions/artifacts/1/zip"] == "Bearer t"
    assert github.tokens["/storage/1"] is None


def test_a_baseline_that_cannot_be_fetched_is_only_a_warning(tmp_path, github):
    job = Job(tmp_path, files=str(FIRMWARE / "healthy.elf"), token="t")
    assert "::warning::" in job.run("baseline", **github.variables).stdout
    assert (job.run("check").returncode, job.output("exit-code")) == (0, "0")


def test_a_misspelt_switch_fails(tmp_path):
    assert Job(tmp_path, files=str(FIRMWARE / "healthy.elf"), strict="yes").run("check").returncode


def test_without_code_scanning_findings_are_annotations(tmp_path):
    job = Job(tmp_path, files=str(FIRMWARE / "arena_too_small.elf"), upload_sarif="false")
    assert job.run("check").stdout.startswith("::error file=")


@needs_package_index
def test_the_install_step(tmp_path):
    job = Job(tmp_path, files=str(FIRMWARE / "healthy.elf"))
    assert [job.run(step).returncode for step in ("install", "check", "verdict")] == [0, 0, 0]
    assert "replayed" in job.summary.read_text()


@needs_program("shellcheck")
def test_shellcheck():
    for script in (step["run"] for step in STEPS.values() if "run" in step):
        subprocess.run(["shellcheck", "--shell=bash", "-"], input=script, text=True, check=True)


@needs_program("actionlint", "git")
def test_actionlint_accepts_the_examples_with_this_actions_inputs(tmp_path):
    workflows = tmp_path / ".github" / "workflows"
    workflows.mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    for example in (ROOT / "examples" / "github").glob("*.yml"):
        shutil.copy(example, workflows)
        local = example.read_text().replace("OWNER/tflm-lint@main", "./")
        (workflows / f"local-{example.name}").write_text(local)
    result = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
