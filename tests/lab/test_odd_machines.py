"""Vendors' tools that say more than was asked, an index out of reach, a slow refusal, and folders with odd modes."""

import json
import os
import runpy
import shutil
import subprocess
import sys

import pytest
from spaces import PROJECT

from autoresearch.lab.environment import as_patterns, locate
from autoresearch.process import gpus
from autoresearch.process.awake import kept_awake
from autoresearch.process.sandbox import Sandbox, landlock_version

needs_landlock = pytest.mark.skipif(landlock_version() < 2, reason="needs Landlock, version 2 or newer")
RTX = "NVIDIA GeForce RTX 4090, 24564 MiB, GPU-1, 570.86, 8.9"
AMD = json.dumps({"card0": {"Card Series": "Radeon RX 7900 XTX"}})


@pytest.fixture
def install(space, monkeypatch):
    monkeypatch.setenv("PATH", space.env["PATH"])
    monkeypatch.delenv("AUTORESEARCH_DEVICE", raising=False)

    def install(name, script):
        path = space.base / "tools" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    return install


def run_installer(calls, reachable):
    def pip(*words, **_):
        calls.append(words)
        return words[0] != "download" or words[-1].endswith(reachable)

    main = runpy.run_path(PROJECT / "scripts/install_torch.py")["main"]
    main.__globals__.update(pip=pip, installed_build=lambda: "cpu")
    main()


def test_torch_stays_when_its_replacement_is_out_of_reach(install):
    install("nvidia-smi", f"echo '{RTX}'")
    calls = []
    with pytest.raises(SystemExit, match="Check the network"):
        run_installer(calls, reachable=())
    assert {words[0] for words in calls} == {"download"}


def test_the_next_build_that_suits_the_card_is_tried(install):
    install("nvidia-smi", f"echo '{RTX}'")
    calls = []
    run_installer(calls, reachable="cu128")
    assert [words[0] for words in calls] == ["download", "download", "uninstall", "install", "install"]
    assert calls[-2][-1].endswith("cu128")


def test_whoever_asks_for_the_cpu_gets_no_build_for_a_card(install, monkeypatch):
    install("rocm-smi", f"echo '{AMD}'")
    monkeypatch.setenv("AUTORESEARCH_DEVICE", "cpu")
    calls = []
    run_installer(calls, reachable=())
    assert not calls


@pytest.mark.parametrize(("tool", "listing"), [("nvidia-smi", RTX), ("rocm-smi", AMD)])
def test_a_warning_neither_adds_a_card_nor_hides_one(install, tool, listing):
    install(tool, f"echo 'WARNING: one'; echo '{listing}'; echo 'WARNING: two'")
    assert len(gpus.list_cards()) == 1


def test_a_driver_that_hangs_is_asked_once(install, space, monkeypatch):
    monkeypatch.setattr(gpus, "ANSWER_SECONDS", 1)
    install("nvidia-smi", f"echo asked >> {space.home}/calls; exec sleep 60")
    with pytest.raises(gpus.DriverError, match="does not answer"):
        gpus.list_cards()
    assert (space.home / "calls").read_text() == "asked\n"


def test_a_slow_refusal_to_stay_awake_is_not_taken_for_consent(install):
    install("systemd-inhibit", "sleep 1; echo 'Failed to inhibit: Access denied' >&2; exit 1")
    with kept_awake() as note:
        assert "cannot keep the machine awake (Failed to inhibit: Access denied)" in note


def test_an_empty_variable_names_no_path(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA_DIR", "")
    assert locate(["$DATA_DIR", "$DATA_DIR/cache"], tmp_path) == []


@needs_landlock
def test_the_proof_fails_where_a_file_cannot_be_read(space):
    space.write("program.md", "")
    sandbox = Sandbox(writable=[space.home], hidden=[space.root])
    assert "PermissionError" in sandbox.obstacle(space.home, [space.root / "program.md"])


@needs_landlock
def test_data_that_a_variable_names_is_readable_in_a_folder_that_cannot_be_listed(space):
    command = [sys.executable, "-c"]
    if os.geteuid() == 0:  # root lists any folder
        if not shutil.which("setpriv"):
            pytest.skip("needs setpriv")
        command = [shutil.which("setpriv"), "--bounding-set=-dac_override,-dac_read_search", *command]
    data = space.base / "data"
    data.touch()
    code = (
        "from pathlib import Path; from autoresearch.process.sandbox import Sandbox\n"
        f"Sandbox(hidden=[Path({str(space.root)!r})]).enter(); open({str(data)!r})"
    )
    space.base.chmod(0o311)
    try:
        subprocess.run([*command, code], env=space.env | {"DATA": str(data)}, check=True)
    finally:
        space.base.chmod(0o700)


def test_a_path_with_brackets_is_found_again(tmp_path):
    folder = tmp_path / "runs[1]"
    folder.mkdir()
    assert locate(as_patterns([folder]), tmp_path) == [folder]
