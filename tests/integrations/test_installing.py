"""Installing for real, into a clean environment outside the checkout. Run by `make test-install`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from chat_helpers import Server, serving

ROOT = Path(__file__).parents[2]


def run(*command, **settings):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean") / "venv"
    run(sys.executable, "-m", "venv", folder)
    return folder


def wheel(folder):
    run("git", "clone", ROOT, folder / "clone")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, folder / "clone")
    return next(folder.glob("dasolus-*.whl"))


def git_url(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_last_commit_trains_and_evaluates_once_installed(source, environment, tmp_path):
    pip, dasolus = environment / "bin" / "pip", environment / "bin" / "dasolus"
    run(pip, "uninstall", "--yes", "dasolus")
    run(pip, "install", "--constraint", ROOT / "constraints.txt", source(tmp_path))
    package, work = next(environment.glob("lib/*/site-packages/dasolus")), tmp_path / "my work"
    work.mkdir()
    for name in ("envs", "agents", "training", "configs"):
        (work / f"{name}.py").write_text("raise RuntimeError('the user has a module of this name')")
    settings = {
        "cwd": work,
        "env": os.environ | {"PYTHONPATH": str(work), "XDG_CACHE_HOME": str(environment / "cache")},
    }
    # Root ignores permissions, so the test also checks that nothing there has changed.
    files = {path: path.stat().st_mtime_ns for path in package.rglob("*")}
    run("chmod", "-R", "a-w", package)
    try:
        for game in ("das", "dubh_solus"):
            trained = run(dasolus, "train", game, "total_steps=10000", "evaluation.games=4", "--out", game, **settings)
            assert ("Compiling" in trained.stderr) == (source is wheel)
            report = json.loads(run(dasolus, "evaluate", game, "--games", 10, "--json", **settings).stdout)
            assert report["game"] == game and report["results"][0]["games"] == 10
        assert "Champion" in run(dasolus, "league", "tournament", **settings).stdout
    finally:
        run("chmod", "-R", "u+w", package)
    assert files == {path: path.stat().st_mtime_ns for path in package.rglob("*")}


def test_the_oldest_openai_that_is_allowed_works_with_the_newest_httpx(tmp_path):
    [oldest] = re.findall(r'"openai>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())
    run(sys.executable, "-m", "pip", "install", "--target", tmp_path / "old", f"openai=={oldest}")
    settings = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "old")}}
    assert run(sys.executable, "-c", "import openai; print(openai.__version__)", **settings).stdout.startswith(oldest)
    with serving(Server()) as address:
        command = Path(sys.executable).with_name("dasolus"), "evaluate", f"openai://m@{address}", "--game", "das"
        done = run(*command, "--against", "random", "--games", 2, "-o", "patrons=false", "--json", **settings)
    assert json.loads(done.stdout)["usage"] == {
        "calls": 2,
        "replies": 2,
        "invalid_replies": 0,
        "forfeits": 0,
        "cut_off_replies": 0,
        "prompt_tokens": 0,
        "completion_tokens": 0,
    }
