"""What can be checked with no systemd running. benchmarks/reliability runs the installer itself."""

import subprocess
import sys
from pathlib import Path

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.parametrize("name", ["hydrofix-fusion.service", "hydrofix-node@.service"])
def test_a_unit_is_valid_and_hardened(name, tmp_path, needs):
    needs("systemd-analyze", "systemd")
    text = (DEPLOY / "systemd" / name).read_text()
    (unit := tmp_path / name).write_text(text.replace("/opt/hydrofix/current", sys.prefix))
    for check in (
        ["verify", "--recursive-errors=no"],
        ["security", "--offline=true", "--threshold=25"],
    ):
        done = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "usage"),
        ("node . --device USB", "no bundle"),
        ("fusion .", "no site.toml"),
        ("fusion --clock sun", "usage"),
    ],
)
def test_the_installer_refuses_a_mistake_before_it_changes_anything(tmp_path, arguments, words):
    done = subprocess.run(
        [DEPLOY / "install.sh", *arguments.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, words in done.stderr) == (2, True)
