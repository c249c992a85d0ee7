"""Installs outside the checkout, with no torch and no development tools."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as it would be committed."""
    folder = tmp_path_factory.mktemp("repository")
    listing = call(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in filter(None, listing.split("\0")):
        if (CHECKOUT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in ("init", "add .", "commit --no-gpg-sign -m snapshot"):
        call("git", *author, *step.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    call(sys.executable, "-m", "venv", folder, cwd=folder)
    return folder / "bin"


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_install_runs_the_demo(repository, programs, tmp_path, kind):
    source = f"git+file://localhost{repository}"
    if kind == "wheel":
        call(programs / "pip", "wheel", "--no-deps", repository, cwd=tmp_path)
        (source,) = tmp_path.glob("hydrofix-*.whl")
    call(programs / "pip", "uninstall", "--yes", "hydrofix", cwd=tmp_path)
    call(programs / "pip", "install", "--no-compile", source, cwd=tmp_path)
    for name in ("node", "models", "core"):  # a user's own folders must shadow nothing
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit(9)")
    printed = call(programs / "hydrofix", "demo", "--duration", "3", "--seed", "2", cwd=tmp_path)
    assert "tracking" in [json.loads(line).get("status") for line in printed.splitlines()]
    call(programs / "hydrofix", "init", "tank", "--preset", "tank", cwd=tmp_path)
    call(programs / "hydrofix", "sim", "tank", "--render", "ping", "--duration", "1", cwd=tmp_path)
    printed = call(programs / "hydrofix", "boundaries", "tank", "ping", cwd=tmp_path)
    assert len(json.loads(printed)["boundaries"]) == 4
    assert not list(programs.parent.glob("lib/*/site-packages/torch"))
