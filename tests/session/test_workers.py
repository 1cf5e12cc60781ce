"""Several devices on one machine, and a real Ray cluster."""

import fcntl
import re
import shutil
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from spaces import CLI, wait_until

# Runs whose params differ from the baseline's wait until two of them have begun.
TOGETHER = """\
if (params.A, params.B) != (5, 5):
    open(os.path.join({meeting!r}, str(os.getpid())), "w").close()
    while len(os.listdir({meeting!r})) < 2:
        time.sleep(0.02)
print("gpu:", os.environ.get("CUDA_VISIBLE_DEVICES", -1))
seed ="""

# The lock stands for a card's memory. The run with A = 9 diverges, and holds on for as long as it can.
SLOW_TO_END = """\
import fcntl, signal
lock = open({lock!r}, "w")
try:
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    open({lock!r} + ".was-held", "w").close()
signal.signal(signal.SIGTERM, signal.SIG_IGN)
while params.A == 9:
    print("progress: 0.5 loss: nan")
    time.sleep(0.05)
seed ="""

GPU_HOLDER = """\
import ray, time
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
ray.init("127.0.0.2:6399")
node = ray.nodes()[0]
@ray.remote(num_gpus=1, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False))
class Holder:
    def ready(self): pass
holder = Holder.remote()
ray.get(holder.ready.remote())
print("holding", node["NodeManagerAddress"])
time.sleep(900)
"""


@pytest.mark.parametrize(("clash", "statuses", "best"), [(0, ["keep"], 7), (5, ["discard"], 8)])
def test_two_winners_are_combined_and_measured(toy, clash, statuses, best):
    meeting = toy.base / "meeting"
    toy.edit("score.py", "seed =", TOGETHER.format(meeting=str(meeting)))
    toy.edit("score.py", "+ luck", f"+ {clash} * (params.A != 5 and params.B != 5)")
    toy.configure(writable=[str(meeting)])
    toy.env["CUDA_VISIBLE_DEVICES"] = "3,5,6"
    assert "needs a GPU for each, and 3" in toy.run("A=4.0", flags=["--workers", 4], status=2).stderr
    toy.run("A=4.0", "B=3.0", "time.sleep(600)", experiments=3, flags=["--workers", 2], timeout=100)
    assert toy.column("description")[3].startswith("combine #")
    assert "the runner" in [event["agent"] for event in toy.events("turn_began")]
    assert (toy.column("status")[3:], toy.report()["best"]) == (statuses, best)
    gpus = {event["run"]["metrics"]["gpu"] for event in toy.events("run_ended") if event["run"]["experiment"] in (1, 2)}
    assert gpus == {3, 5}


def test_many_workers_lose_and_double_nothing(toy):
    toy.edit("params.py", "NOISE = 0", "NOISE = 0.2")
    toy.write("score.py", toy.read("score.py") + "open('out.txt', 'w').write(seed)\n")
    toy.configure(rigor="balanced", overlap=True, artifacts="out.txt")
    toy.run("put('AB'[turn % 2], 5 - turn % 7 * turn / 50)", experiments=10, flags=["--workers", 4])
    assert len(toy.rows()) == len(set(toy.column("commit"))) == 11
    runs = [
        (event["run"]["experiment"], event["run"]["seed"], event["run"]["repeat"]) for event in toy.events("run_ended")
    ]
    assert len(runs) == len(set(runs))
    assert toy.git("status", "--porcelain", "params.py") == ""
    assert toy.report()["checked"]["pairs"] in (3, 6)  # an unclear gain gets three more
    assert [path.read_text() for path in toy.session_folder().glob("artifacts/*/*")] == ["1"]


@pytest.fixture
def loopback(toy):
    """Ray looks for a cloud's metadata service as it starts, so these tests run only where there is no way out."""
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        pytest.skip("run this with `make test-cluster`")
    with socket.socket() as control:
        fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, up
    (toy.home / "ray_bootstrap_config.yaml").write_text("{}")  # and with this, it does not look
    toy.env |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    return toy


@pytest.fixture
def nodes(loopback, request):
    toy, started = loopback, []
    toy.env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "a-dummy-token"}
    common = ["start", "--block", "--num-cpus=1", "--object-store-memory=100000000", *getattr(request, "param", [])]
    roles = [["--head", "--port=6399", "--include-dashboard=false"], ["--address=127.0.0.2:6399"]]
    for number, (role, shift) in enumerate(zip(roles, ["0", "-3"], strict=True)):
        log = toy.base / f"node-{number}.log"
        env = toy.env | {
            "SHIFT": shift,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            "AUTORESEARCH_CACHE": str(toy.base / "cache" / f"node-{number}"),
            "PYTHONUNBUFFERED": "1",
        }
        with log.open("w") as file:
            command = [Path(sys.executable).with_name("ray"), *common, *role, f"--node-ip-address=127.0.0.{number + 2}"]
            started.append(psutil.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file))
        wait_until(lambda log=log: "Ray runtime started" in log.read_text() or started[-1].poll() is not None)
    yield started
    for node in started:
        kill_tree(node)


def kill_tree(node):
    with suppress(psutil.NoSuchProcess):
        for process in [node, *node.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.mark.cluster
def test_a_shifted_node_earns_no_keep_and_a_lost_one_loses_no_experiment(toy, nodes):
    hold = toy.base / "hold"
    toy.edit("score.py", "+ luck", "+ float(os.environ['SHIFT']) + int(open('built').read())")
    waits = f"while os.environ['SHIFT'] != '0' and os.path.exists({str(hold)!r}):\n    print('held'); time.sleep(0.1)\n"
    toy.edit("score.py", "seed =", waits + "time.sleep(0.5)\nseed =")
    toy.configure(setup="echo 0 > built", link="built")
    plan = "put('A', 4.0 if turn == 12 else 5 + turn / 100)"
    runner = toy.start("run", "--ray", "127.0.0.2:6399", *toy.agent(plan), "--max-experiments", 14)

    def shifted():
        return [e["run"] for e in toy.events("run_ended") if e["run"]["experiment"] and e["run"]["score"] < 8]

    wait_until(lambda: len(shifted()) >= 2 or runner.poll() is not None)
    assert runner.poll() is None, toy.runner_output
    hold.touch()
    wait_until(lambda: any("held" in log.read_text() for log in toy.session_folder().glob("logs/*")))
    kill_tree(nodes[1])
    assert runner.wait(180) == 0, toy.runner_output
    assert "is given up, and another takes over its work: Ray has lost its worker there" in toy.runner_output
    assert "actor_id" not in toy.runner_output
    assert sorted(event["number"] for event in toy.events("judged")) == list(range(15))
    assert (toy.column("status").count("keep"), toy.column("status").count("crash")) == (2, 0)
    assert (toy.report()["checked"]["gain"], toy.report()["session"]["search_gain"]) == (1, 1)
    assert "A = 4.0" in toy.read("params.py")
    assert len(toy.events("run_lost")) == 1


@pytest.mark.cluster
def test_a_local_ray_brings_artifacts_back(loopback):
    toy = loopback
    toy.write("score.py", toy.read("score.py") + "open('out.txt', 'w').write(str(params.A))\n")
    toy.configure(artifacts="out.txt", ray="local")
    assert "2 workers on 1 node" in toy.run("A=4.0", "B=1/0", flags=["--workers", 2]).stdout
    assert sorted(toy.column("status")) == ["crash", "keep", "keep"]
    assert [path.read_text() for path in toy.session_folder().glob("artifacts/*/out.txt")] == ["4.0"]
    assert not list((toy.base / "cache" / "nodes").iterdir())


@pytest.mark.parametrize(
    ("address", "env"), [("ray://127.0.0.1:1", {}), ("auto", {"RAY_ADDRESS": "ray://127.0.0.1:1"})]
)
def test_ray_client_is_refused_before_anything_is_set_up(toy, address, env):
    toy.env |= env
    toy.configure(setup="touch was-set-up")
    error = toy.run("A=4.0", flags=["--ray", address], status=2).stderr
    assert "ray://127.0.0.1:1 is an address for Ray Client" in error
    assert "ray start --address" in error
    assert not (toy.root / "was-set-up").exists()


@pytest.mark.cluster
@pytest.mark.usefixtures("nodes")
def test_a_machine_that_is_no_node_is_told_to_join(toy):
    elsewhere = [shutil.which("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]  # it sees no raylet
    command = [*elsewhere, *CLI, "run", "--ray", "127.0.0.2:6399", *toy.agent("A=4.0"), "--max-experiments", "1"]
    assert "has to be on a node of the cluster" in toy.call(*command, status=2, timeout=400).stderr


@pytest.mark.cluster
@pytest.mark.parametrize("nodes", [["--num-gpus=1"]], indirect=True)
@pytest.mark.usefixtures("nodes")
def test_a_node_whose_gpu_another_job_holds_is_left_out(toy):
    log = toy.base / "holder.log"
    with log.open("w") as file:
        holder = subprocess.Popen([sys.executable, "-uc", GPU_HOLDER], env=toy.env, stdout=file)
    toy.runners.append(holder)
    wait_until(lambda: "holding" in log.read_text())
    address = log.read_text().split()[-1]
    output = toy.run("A=4.0", flags=["--ray", "127.0.0.2:6399", "--workers", 1], timeout=400).stdout
    assert f"Node {address} is left out: Ray started no worker there" in output
    assert "1 worker on 1 node" in output
    assert toy.column("status") == ["keep", "keep"]


@pytest.mark.cluster
@pytest.mark.usefixtures("nodes")
def test_the_nodes_setup_says_what_scores_can_be_compared_with(toy):
    toy.configure(setup='echo "fingerprint: shifted by ${SHIFT-nothing}"; echo "note: hello from ${SHIFT-home}"')
    output = toy.run("A=6.0", flags=["--ray", "127.0.0.2:6399"]).stdout
    assert "hello from -3" in output
    assert "shifted by -3 | shifted by 0" in toy.prompt(1)
    assert "shifted by nothing" not in toy.prompt(1)
    toy.run("A=6.0", flags=["--ray", "127.0.0.2:6399", "--workers", 1])
    journals = toy.root.glob(".autoresearch/sessions/*/journal.jsonl")
    assert len({re.search(r'"fingerprint": ?"(\w+)"', path.read_text())[1] for path in journals}) == 2


@pytest.mark.cluster
def test_a_cancelled_run_is_gone_before_the_next_begins(loopback):
    toy = loopback
    card = toy.base / "card"
    toy.edit("score.py", "seed =", SLOW_TO_END.format(lock=str(card / "lock")))
    toy.configure(ray="local", writable=[str(card)])
    toy.run("A=9.0", "A=4.0")
    assert toy.column("status") == ["keep", "crash", "keep"]
    assert not (card / "lock.was-held").exists()


def test_turns_that_all_propose_the_same_do_not_end_the_night(toy):
    toy.run("put('A', 4.0 if turn <= 8 else 4 + turn)", experiments=9, flags=["--workers", 8])
    assert len(toy.rows()) == 10
