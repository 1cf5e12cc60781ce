"""Machines as users have them: cards and drivers, old kernels, odd layouts, and ones that go to sleep."""

import os
import runpy
import shlex
import shutil
import sys

import psutil
import pytest
from machines import AMD, RENAME, RTX, cap_landlock, needs_landlock
from spaces import PROJECT, install, wait_until

from autoresearch.process import gpus


@pytest.mark.parametrize(
    ("driver", "capability", "build"),
    [
        ("580.65.06", 8.9, "cu13"),
        ("590.44", 12.0, "cu13"),
        ("550.54.14", 8.9, "cu126"),
        ("535.104.05", 7.5, "cu126"),
        ("580.65.06", 7.0, "cu126"),
        ("570.86", 12.0, "cu128"),
        ("470.256", None, None),
        ("580.65.06", 3.7, None),
    ],
)
def test_the_build_of_torch_follows_the_driver_and_the_card(driver, capability, build):
    builds = gpus.torch_builds([gpus.Card("NVIDIA", "a card", driver=driver, capability=capability)])
    assert builds[:1] == ([build] if build else [])


@pytest.mark.parametrize(
    ("tool", "listing", "installed", "last_words"),
    [
        ("nvidia-smi", f"{RTX}, 550.54.14, 8.9", "cu13", "/cu126"),
        ("nvidia-smi", f"{RTX}, 580.65.06, 8.9", "cpu", "torch>=2.11"),  # it was installed on a login node
        ("nvidia-smi", f"{RTX}, 580.65.06, 8.9", "cu126", None),
        ("rocm-smi", AMD, None, "/rocm7.2"),
        ("nvidia-smi", "", None, "/cpu"),
        ("nvidia-smi", "", "cu13", None),  # back on the login node
    ],
)
def test_the_installer(space, monkeypatch, tool, listing, installed, last_words):
    install(space, tool, f"echo {shlex.quote(listing)}")
    monkeypatch.setenv("PATH", space.env["PATH"])
    main = runpy.run_path(PROJECT / "scripts/install_torch.py")["main"]
    calls = []
    main.__globals__.update(pip=lambda *words, **_: calls.append(words) or True, installed_build=lambda: installed)
    main()
    if "8.9" in listing:
        assert calls.pop()[-1] == "nvidia-cudnn-frontend"
    assert calls[-1][-1].endswith(last_words) if last_words else not calls


def test_amd_cards_each_get_a_worker(toy):
    install(toy, "rocm-smi", f"echo '{AMD}'")
    toy.configure(run='sleep 1; echo "card: $HIP_VISIBLE_DEVICES"; $AUTORESEARCH_PYTHON score.py', overlap=True)
    toy.run("A=6.0", "B=6.0", flags=["--workers", 2])
    assert {event["run"]["metrics"]["card"] for event in toy.events("run_ended")} == {0, 1}


@needs_landlock
def test_under_the_first_landlock_a_run_can_move_a_file(toy):
    cap_landlock(toy, 1)
    toy.write("score.py", RENAME + toy.read("score.py"))
    assert "Not confined, because before Linux 5.19" in toy.run("A=4.0").stdout
    assert toy.column("status") == ["keep", "keep"]
    toy.configure(confine=True)
    assert "Invalid cross-device link" in toy.run("A=3.0").stdout


@needs_landlock
def test_a_folder_above_may_be_entered_and_not_listed(toy):
    without_privileges = []
    if os.geteuid() == 0:  # root lists any folder
        if not shutil.which("setpriv"):
            pytest.skip("needs setpriv")
        without_privileges = [shutil.which("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
    (toy.home / "agent.sh").write_text(
        "! cat ../../../../../my*/.git/HEAD; echo 'A = B = NOISE = SLEEP = 0' > params.py"
    )
    command = [sys.executable, "-m", "autoresearch", "run", "--agent-command", ". ~/agent.sh", "--max-experiments", "1"]
    toy.base.chmod(0o311)
    try:
        assert "Not confined" not in toy.call(*without_privileges, *command).stdout
    finally:
        toy.base.chmod(0o700)
    assert toy.column("status") == ["keep", "keep"]


def test_a_run_can_open_a_unix_socket_under_a_long_cache_path(toy):
    toy.env["AUTORESEARCH_CACHE"] = str(toy.base / ("long" * 20))
    socket = "import multiprocessing; multiprocessing.get_context('fork').Manager().shutdown()\n"
    toy.write("score.py", f"{socket}import os; print('in', os.environ['TMPDIR'])\n{toy.read('score.py')}")
    toy.run("A=4.0")
    assert not os.path.lexists((toy.session_folder() / "logs/0000-seed-1.log").read_text().split()[1])


@pytest.mark.parametrize("variable", ["HF_HOME", "XDG_CACHE_HOME", "TRITON_CACHE_DIR"])
def test_a_fork_may_write_its_caches_wherever_they_are(space, variable):
    space.env[variable] = str(space.base / "elsewhere")
    folder = space.base / "elsewhere" / ("huggingface" if variable == "XDG_CACHE_HOME" else "")
    space.write("program.md", "Get the lowest val_bpb.\n")
    space.write("prepare.py", "")
    space.write("train.py", f"X = 1.5\nopen({str(folder / 'kernel')!r}, 'w')\nprint('val_bpb:', X)\n")
    space.commit()
    space.cli("run", "--agent", "tuner", "--max-experiments", 0)
    assert (folder / "kernel").exists()


@pytest.mark.parametrize("tool", ["systemd-inhibit", "caffeinate"])
def test_the_machine_is_kept_awake_for_as_long_as_the_runner_lives(toy, tool):
    install(toy, tool, f'echo $$ "$@" > {toy.home}/held; exec cat')
    runner = toy.start("run", *toy.agent("time.sleep(60)"))
    wait_until(lambda: toy.events("turn_began"))
    helper, *arguments = (toy.home / "held").read_text().split()
    assert "The machine is kept awake" in toy.runner_output
    assert arguments[0] == "--what=sleep" or arguments == ["-i", "-w", str(runner.pid)]
    helper = psutil.Process(int(helper))
    runner.kill()
    wait_until(lambda: not helper.is_running() or helper.status() == "zombie")


def test_a_refusal_to_stay_awake_is_told_and_the_night_goes_on(toy):
    install(toy, "systemd-inhibit", "echo 'Failed to inhibit: Access denied' >&2; exit 1")
    assert "cannot keep the machine awake (Failed to inhibit: Access denied)" in toy.run("A=4.0").stdout
