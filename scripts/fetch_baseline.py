"""Downloads the report that the GitHub action last stored for a branch, to serve as a baseline.

usage: fetch_baseline.py ARTIFACT BRANCH FILE

A missing report is no failure: the first run has none, and artifacts expire.
"""

import io
import json
import os
import sys
import urllib.parse
import urllib.request
import zipfile
from http.client import HTTPException
from pathlib import Path

_REPORT = "tflm-lint.json"
_PAGE_SIZE, _MOST_PAGES = 100, 10
_SECONDS = 30


def _get(url: str) -> bytes:
    request = urllib.request.Request(url)
    # A download is redirected to a storage host, which must not see the token.
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['GITHUB_TOKEN']}")
    with urllib.request.urlopen(request, timeout=_SECONDS) as response:
        return bytes(response.read())


def latest_report(artifact: str, branch: str) -> bytes | None:
    api = (
        f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/actions/artifacts"
    )
    for page in range(1, _MOST_PAGES + 1):
        query = urllib.parse.urlencode({"name": artifact, "per_page": _PAGE_SIZE, "page": page})
        listed = json.loads(_get(f"{api}?{query}"))["artifacts"]
        # A fork can have a branch of the same name, and its report proves nothing.
        own = [
            each
            for each in listed
            if (run := each.get("workflow_run"))
            and not each["expired"]
            and (run["head_branch"], run["head_repository_id"]) == (branch, run["repository_id"])
        ]
        if own:
            latest = max(own, key=lambda each: each["created_at"])
            return zipfile.ZipFile(io.BytesIO(_get(f"{api}/{latest['id']}/zip"))).read(_REPORT)
        if len(listed) < _PAGE_SIZE:
            break
    return None


def main(artifact: str, branch: str, file: str) -> None:
    try:
        report = latest_report(artifact, branch)
    except (OSError, HTTPException, KeyError, ValueError, zipfile.BadZipFile) as error:
        cause = getattr(error, "code", type(error).__name__)
        print(f"::warning::no baseline was fetched ({cause}); does the job have `actions: read`?")
        return
    if report is None:
        print("::notice::the base branch has no stored report yet, so there is no baseline")
    else:
        Path(file).write_bytes(report)


if __name__ == "__main__":
    main(*sys.argv[1:])
