"""The harness on machines as users have them: cards and drivers, old kernels and odd layouts."""

import subprocess
import sys
import sysconfig
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from machines import AMD, RENAME, RTX, cap_landlock, needs_landlock
from spaces import PROJECT, install, metrics

import prepare
import train
from autoresearch.harness import device
from autoresearch.harness.profile import HarnessError

needs_the_cpu_build = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that finds no GPU")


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
