"""Machines as users have them: cards and drivers, old kernels, odd layouts, and ones that go to sleep."""

import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
import torch
from spaces import PROJECT, install, metrics, wait_until

import prepare
import train
from autoresearch.harness import device
from autoresearch.harness.profile import HarnessError
from autoresearch.process import gpus
from autoresearch.process.sandbox import landlock_version

needs_landlock = pytest.mark.skipif(landlock_version() < 2, reason="needs Landlock, version 2 or newer")
needs_the_cpu_build = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that finds no GPU")

RTX = "NVIDIA GeForce RTX 4090, 24564 MiB, GPU-1"
AMD = json.dumps({f"card{number}": {"Card Series": "Radeon RX 7900 XTX"} for number in range(2)})
# What Triton does with each file of its cache.
RENAME = """\
import os
folder = os.environ.get("TRITON_CACHE_DIR") or os.environ["TMPDIR"]
os.makedirs(f"{folder}/inner", exist_ok=True)
open(f"{folder}/inner/kernel", "w").close()
os.replace(f"{folder}/inner/kernel", f"{folder}/kernel")
"""


def cap_landlock(space, version):
    """The kernel then applies that version's rules, as an older one would."""
    site = space.base / "site"
    site.mkdir()
    code = f"import autoresearch.process.sandbox as sandbox\nsandbox.landlock_version = lambda: {version}\n"
    (site / "sitecustomize.py").write_text(code)
    space.env["PYTHONPATH"] = str(site)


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
    assert calls[-1][-1].endswith(last_words) if last_words else not calls


@needs_the_cpu_build
@pytest.mark.parametrize(
    ("tool", "script", "fix"),
    [
        ("nvidia-smi", f"echo '{RTX}, 550.54.14, 8.9'", "whl/cu126"),
        ("nvidia-smi", f"echo '{RTX}, 470.1'", "Update the driver"),
        ("nvidia-smi", "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18", "Reboot"),
        ("rocm-smi", f"echo '{AMD}'", "whl/rocm"),
    ],
)
def test_a_card_that_torch_cannot_use_stops_the_start(gpt, tool, script, fix):
    install(gpt, tool, script)
    del gpt.env["AUTORESEARCH_DEVICE"]
    refusal = gpt.cli("run", "--agent", "tuner", status=2).stderr
    assert "cannot use the GPU" in refusal
    assert fix in refusal
    assert not (gpt.base / "cache/corpora").exists()


@needs_the_cpu_build
def test_the_cpu_task_is_announced_and_can_be_asked_for(gpt):
    install(gpt, "nvidia-smi", f"echo '{RTX}, 550.54.14, 8.9'")
    gpt.cli("doctor", "--agent", "tuner", "--quick")
    del gpt.env["AUTORESEARCH_DEVICE"]
    gpt.env["CUDA_VISIBLE_DEVICES"] = ""
    assert "this is the small CPU task" in gpt.cli("doctor", "--agent", "tuner", "--quick").stdout


@pytest.mark.parametrize(
    ("processors", "has_bf16", "names", "chosen"),
    [
        (132, True, ["cuda", "cuda-small"], "cuda"),
        (28, True, ["cuda", "cuda-small"], "cuda-small"),
        (40, False, ["cuda", "cuda-small"], "cuda-small"),
        (28, True, ["cuda"], "cuda"),  # a released prepare.py
    ],
)
def test_the_card_chooses_the_profile(monkeypatch, processors, has_bf16, names, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bf16)
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(multi_processor_count=processors)
    )
    assert device.detect_profile(names) == chosen


def test_the_small_profile_fits_a_card_of_three_teraflops():
    profile, flops = prepare.SMALL_CUDA, 3e12
    sizes = {name: getattr(profile, name) for name in ("vocab_size", "context", "depth", "width", "head_size")}
    model = train.GPT(train.Config(**sizes, device=torch.device("cpu"), dtype=torch.float32, compiled=False))
    assert profile.seconds * flops / (model.flops_per_token() * profile.batch_tokens) > 300
    assert profile.val_tokens * model.flops_per_token() / 3 / flops < 30


@pytest.mark.parametrize(
    ("lack", "fix"), [("compiler", "build-essential"), ("headers", "-dev"), ("libc", "fails on Python.h")]
)
def test_what_triton_lacks_is_named(space, monkeypatch, lack, fix):
    monkeypatch.setenv("PATH", space.env["PATH"])
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(sysconfig, "get_path", lambda *_: str(space.home))
    if lack != "compiler":
        install(space, "gcc", "echo 'stdlib.h: No such file' >&2; exit 1")
    if lack != "headers":
        (space.home / "Python.h").touch()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    monkeypatch.setattr(device, "_kernel_problem", lambda: None)
    with pytest.raises(HarnessError, match=fix):
        device.check_machine(prepare.CUDA, PROJECT / "train.py")

    space.write("train.py", "COMPILE = False\n")
    device.check_machine(prepare.CUDA, space.root / "train.py")
    device.check_machine(replace(prepare.CUDA, device="cpu"), PROJECT / "train.py")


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
def test_the_trainer_alone_gives_way_under_the_first_landlock_too(gpt):
    cap_landlock(gpt, 1)
    gpt.write("train.py", RENAME + gpt.read("train.py"))
    assert "train.py can read the validation text, because before Linux 5.19" in gpt.prepare().stdout
    assert "val_bpb" in metrics(gpt.prepare("run"))


@needs_landlock
def test_confine_false_reaches_the_trainer(gpt):
    gpt.write("train.py", f"open({str(gpt.home / 'mark')!r}, 'w')\n" + gpt.read("train.py"))
    gpt.configure(confine=False, rigor="fast", check=None)
    gpt.cli("run", "--agent", "tuner", "--max-experiments", 0)
    assert (gpt.home / "mark").exists()


@needs_landlock
def test_python_may_live_in_a_hidden_folder(gpt):
    scratch = gpt.base / "cache"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", scratch / "venv"], check=True)
    packages = next(scratch.glob("venv/lib/*/site-packages"))
    (packages / "all.pth").write_text(f"{sysconfig.get_path('purelib')}\n{PROJECT}\n")
    (scratch / "private").write_text("validation text")
    gpt.env["HF_HOME"] = str(scratch)
    peek = f"try: open({str(scratch / 'private')!r})\nexcept PermissionError: print('hidden: 1')\n"
    gpt.write("train.py", peek + gpt.read("train.py"))
    assert metrics(gpt.call(scratch / "venv/bin/python", "prepare.py", "check"))["hidden"] == 1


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
