"""A night on a Ray cluster of three hosts, of which one is killed and one is cut off for a minute.

Each host has a network, a name, processes and folders of its own, and a bridge with no way out joins them.
The runs only sleep. It fails if an experiment is lost or doubled. It needs Linux, iproute2 and the extra `ray`.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from kit import CLI, Space, throwaway, toy_space, wait_until

PORT = 6399
RUN_SECONDS = 3
OWN_PROCESSES = ["--pid", "--fork", "--mount-proc", "--kill-child"]  # all of them end with the first
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
# Every tenth turn gains, and each turn's edit can be told from all others.
PLAN = "put('A', 5 - turn / 10 if turn % 10 == 0 else 5 + turn / 100); print('idea', turn)"


def ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True, env={"PATH": SYSTEM_PATH})


def enter_a_network_with_no_way_out() -> None:
    """This script starts again in it, as the first of its own processes, so that it leaves none behind."""
    if os.getpid() != 1:
        as_root = ["--map-root-user"] if os.geteuid() else []
        os.execvp("unshare", ["unshare", *as_root, "--net", *OWN_PROCESSES, *sys.orig_argv])
    ip("link add name switch type bridge")
    ip("link set switch up")


class Host:
    """Namespaces that stand for one machine."""

    def __init__(self, space: Space, name: str, number: int, sees_the_workspace: bool) -> None:
        self.space = space
        self.name = name
        self.address = f"10.77.0.{number}"
        self.folder = space.root if sees_the_workspace else Path("/")
        holder = psutil.Popen(
            ["unshare", "--net", "--uts", "--ipc", *OWN_PROCESSES, "sh", "-c", "sleep infinity & wait"],
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: len(holder.children(recursive=True)) == 2)
        self.first_process = holder.children()[0]
        ip(f"link add name to-{name} type veth peer name wire netns {self.first_process.pid}")
        ip(f"link set to-{name} master switch up")
        steps = [
            f"hostname {name}",
            f"ip address add {self.address}/24 dev wire",
            "ip link set wire up",
            "ip link set lo up",
            "mount -t tmpfs tmpfs /dev/shm",
        ]
        if not sees_the_workspace:
            steps += [f"mount -t tmpfs tmpfs {space.base}", f"mkdir {space.home}"]
        steps.append(f"echo {{}} > {space.home}/ray_bootstrap_config.yaml")  # or Ray looks for a cloud's metadata
        assert self.start("setup", "sh", "-ec", "\n".join(steps)).wait() == 0, self.output("setup")

    def start(self, log: str, *command: str) -> "subprocess.Popen[bytes]":
        enter = ["nsenter", f"--target={self.first_process.pid}", "--net", "--uts", "--ipc", "--pid", "--mount"]
        with (self.space.base / f"{self.name}-{log}.log").open("w") as file:
            return subprocess.Popen(
                [*enter, "env", f"--chdir={self.folder}", *command],
                env=self.space.env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )

    def output(self, log: str) -> str:
        return Path(self.space.base, f"{self.name}-{log}.log").read_text()

    def start_ray(self, head: "Host") -> None:
        role = [f"--address={head.address}:{PORT}"]
        if self is head:
            role = ["--head", f"--port={PORT}", "--include-dashboard=false"]
        sizes = ["--num-cpus=1", "--object-store-memory=100000000"]
        program = str(Path(sys.executable).with_name("ray"))
        ray = self.start("ray", program, "start", "--block", f"--node-ip-address={self.address}", *role, *sizes)
        wait_until(lambda: "Ray runtime started" in self.output("ray") or ray.poll() is not None, 300)
        assert ray.poll() is None, self.output("ray")

    def cut_off(self) -> None:
        """Its packets vanish, and neither side is told."""
        ip(f"link set to-{self.name} nomaster")

    def connect(self) -> None:
        ip(f"link set to-{self.name} master switch")

    def kill(self) -> None:
        """As a loss of power does, with no time to close a connection."""
        self.cut_off()
        self.first_process.kill()

    def processes(self) -> list[psutil.Process]:
        def namespace(process: psutil.Process) -> Path | None:
            with suppress(OSError):  # it has ended
                return Path(f"/proc/{process.pid}/ns/net").readlink()
            return None

        return [process for process in psutil.process_iter() if namespace(process) == namespace(self.first_process)]

    def events(self, kind: str) -> list[Any]:
        events = self.space.events(kind)
        return [event for event in events if (event.get("run") or event["request"])["node"].startswith(self.name)]

    def wait_for_the_middle_of_a_run(self) -> None:
        begun = len(self.events("run_began"))
        wait_until(lambda: len(self.events("run_began")) > begun, 300)
        time.sleep(RUN_SECONDS / 2)


def live_through(space: Space, hosts: list[Host], experiments: int, cut_seconds: float) -> None:
    head, killed, cut = hosts
    flags = ["--ray", f"{head.address}:{PORT}", "--max-experiments", str(experiments)]
    runner = head.start("runner", *CLI, "run", *space.agent(PLAN), *flags)
    wait_until(lambda: len(space.events("judged")) > 6 or runner.poll() is not None, 600)
    assert runner.poll() is None, head.output("runner")
    killed.wait_for_the_middle_of_a_run()
    killed.kill()
    faults = {killed: time.time()}
    cut.wait_for_the_middle_of_a_run()
    cut.cut_off()
    faults[cut] = time.time()
    time.sleep(cut_seconds)
    cut.connect()
    assert runner.poll() is None, f"The night ended before the host was back.\n{head.output('runner')}"
    assert runner.wait(600 + 10 * experiments) == 0, head.output("runner")
    for host, moment in faults.items():
        lost = [f"{event['at'] - moment:.0f} s" for event in host.events("run_lost")]
        later = sum(event["at"] > moment for event in host.events("run_ended"))
        print(f"Host '{host.name}': runs given up after {', '.join(lost) or '(none)'}; {later} runs ended there later.")
    processes = [" ".join(process.cmdline()) for process in cut.processes()]
    assert not any("score.py" in line for line in processes), "A run was left behind."
    print(f"Ray {'still runs' if any('raylet/raylet' in line for line in processes) else 'has ended'} on host 'cut'.")
    print(*re.findall(r"(?m)^Node .*", head.output("runner")), sep="\n")


def check(space: Space, experiments: int) -> None:
    numbers = sorted(event["number"] for event in space.events("judged"))
    assert numbers == list(range(experiments + 1)), f"These experiments have a verdict: {numbers}"
    assert len(space.rows()) == len(set(space.column("commit"))) == len(numbers), space.read("results.tsv")
    assert "crash" not in space.column("status"), space.read("results.tsv")
    ideas = [text for text in space.column("description") if re.fullmatch(r"idea \d+", text)]
    assert ideas and len(ideas) == len(set(ideas)), ideas
    runs = [event["run"] for event in space.events("run_ended")]
    counts = Counter((run["experiment"], run["seed"], run["repeat"], run["node"], run["purpose"]) for run in runs)
    assert max(counts.values()) == 1, counts.most_common(3)
    assert {run["experiment"] for run in runs} == set(numbers)
    lost = len(space.events("run_began")) - len(runs)
    report = space.report()
    assert report["checked"]["gain"] > 0, report
    print(
        f"{experiments} experiments have one verdict and one row each, and none crashed. {len(runs)} runs ended, and "
        f"the faults cut {lost} short. The closing check's claim is '{report['claim']}'."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=50)
    parser.add_argument("--cut-seconds", type=float, default=60)
    parser.add_argument("--missed-checks", type=int, help="after which Ray takes a node for dead; by default its own 5")
    options = parser.parse_args()
    enter_a_network_with_no_way_out()
    with throwaway() as space:
        toy_space(space).edit("params.py", "SLEEP = 0", f"SLEEP = {RUN_SECONDS}")
        space.env |= {
            "PATH": SYSTEM_PATH,
            "PYTHONUNBUFFERED": "1",
            "RAY_TMPDIR": str(space.base),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": "a-dummy-token",
        }
        if options.missed_checks:
            space.env["RAY_health_check_failure_threshold"] = str(options.missed_checks)
        hosts = [Host(space, "head", 1, True), Host(space, "killed", 2, False), Host(space, "cut", 3, False)]
        try:
            for host in hosts:
                host.start_ray(hosts[0])
            live_through(space, hosts, options.experiments, options.cut_seconds)
        finally:
            for host in hosts:
                if host.first_process.is_running():
                    host.kill()
        check(space, options.experiments)


if __name__ == "__main__":
    main()
