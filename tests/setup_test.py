"""The set-up step, on a pretend system that has only the commands each test gives it."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parent.parent / "scripts" / "install-packages.sh"

DEBIAN = {
    "dpkg-query": 'case $3 in present) echo "ii ";; removed) echo "rc ";; *) exit 1;; esac',
    "id": "echo 0",
    "env": 'shift; "$@"',
    "apt-get": 'echo "apt-get $*" >>"$LOG"',
    "sudo": 'echo "sudo $1" >>"$LOG"; "$@"',
}


@pytest.fixture
def set_up(tmp_path):
    def run(packages, commands):
        for name, body in commands.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        log = tmp_path / "log"
        log.touch()
        environment = {"PATH": str(tmp_path), "LOG": str(log)}
        result = subprocess.run([SCRIPT, *packages], env=environment, capture_output=True, text=True)
        return result, log.read_text()

    return run


def test_nothing_happens_when_nothing_is_missing(set_up):
    result, log = set_up(["present"], DEBIAN)
    assert (result.returncode, result.stdout, log) == (0, "", "")


def test_root_installs_only_what_is_missing_and_says_so(set_up):
    result, log = set_up(["removed", "present", "absent"], DEBIAN)
    assert (result.returncode, result.stdout) == (0, "Installing missing packages: removed absent\n")
    assert log.endswith("--no-install-recommends removed absent\n")
    assert "sudo" not in log


def test_others_go_through_sudo(set_up):
    result, log = set_up(["absent"], DEBIAN | {"id": "echo 1000"})
    assert result.returncode == 0
    assert "sudo env\napt-get install" in log


@pytest.mark.parametrize(
    ("commands", "reason"),
    [
        ({}, "no apt"),
        (DEBIAN | {"id": "echo 1000", "sudo": "exit 1"}, "root's rights"),
        (DEBIAN | {"apt-get": "exit 100"}, "could not install"),
    ],
)
def test_without_the_means_it_lists_the_packages_and_stops(set_up, commands, reason):
    result, log = set_up(["absent"], commands)
    assert (result.returncode, log) == (1, "")
    for phrase in ("packages: absent", reason, "SETUP=no"):
        assert phrase in result.stderr
