"""A night under a real Slurm, with the manual's sbatch script. It is preempted once, and requeued on another node.

The night has no limit but its job's. It needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
The daemons run on hosts like those of hosts.py, with a configuration and a key of their own.
"""

import argparse
import re
import shlex
import sys
import time
from pathlib import Path

from hosts import PLAN, RUN_SECONDS, SYSTEM_PATH, Host, check, enter_a_network_with_no_way_out
from kit import PROJECT, Space, throwaway, toy_space, wait_until

CONFIGURATION = """\
ClusterName=bench
SlurmctldHost=login(10.77.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=5
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=one NodeAddr=10.77.0.2 CPUs=8
NodeName=two NodeAddr=10.77.0.3 CPUs=8
PartitionName=night Nodes=one,two PriorityTier=1 Default=YES
PartitionName=urgent Nodes=one,two PriorityTier=2
"""


def ask(host: Host, *command: str) -> str:
    assert host.start("command", *command).wait() == 0, host.output("command")
    return host.output("command").strip()


def start_slurm(space: Space, login: Host, nodes: list[Host]) -> None:
    folder = space.base / "slurm"
    folder.mkdir()
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    space.env["SLURM_CONF"] = str(folder / "slurm.conf")
    ask(login, "mungekey", "--create", f"--keyfile={folder}/key")
    files = [f"--key-file={folder}/key", f"--pid-file={folder}/munged.pid", f"--seed-file={folder}/seed"]
    login.start("munged", "munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
    wait_until((folder / "munge").exists)
    login.start("slurmctld", "slurmctld", "-D")
    for node in nodes:
        node.start("slurmd", "slurmd", "-D")
    wait_until(lambda: ask(login, "sinfo", "--noheader", "--partition=night", "--format=%D %T") == "2 idle")


def the_manuals_script(space: Space) -> str:
    """With a scripted agent, and without the GPU."""
    match = re.search(r"(?s)```sh\n(#!/bin/sh\n#SBATCH.*?)\n```", (PROJECT / "docs/workers.md").read_text())
    assert match
    script = match[1].replace("#SBATCH --gpus=1\n", "")
    return f"{script} {shlex.join(space.agent(PLAN))}\n"


def live_through(space: Space, login: Host, minutes: int) -> None:
    script = space.base / "night.sh"
    script.write_text(the_manuals_script(space))
    job = ask(login, "sbatch", "--parsable", f"--time={minutes}", str(script))

    def field(name: str) -> str:
        return ask(login, "squeue", "--noheader", "--states=all", f"--jobs={job}", f"--Format={name}")

    wait_until(lambda: len(space.events("judged")) > 3, 300)
    begun = len(space.events("run_began"))
    wait_until(lambda: len(space.events("run_began")) > begun)
    first_node = field("NodeList")
    ask(login, "sbatch", "--partition=urgent", f"--nodelist={first_node}", "--exclusive", "--wrap=sleep 3600")
    deadline = time.monotonic() + 60 * minutes + 300
    while field("State") not in ("COMPLETED", "FAILED", "TIMEOUT") and time.monotonic() < deadline:
        time.sleep(2)
    output = space.read(f"slurm-{job}.out")
    assert (field("State"), field("RestartCnt")) == ("COMPLETED", "1"), output
    print(*re.findall(r"(?m)^.*(?:Slurm|slurm|Paused).*", output), sep="\n")
    first, second = space.events("launched")
    assert first["machine"] != second["machine"]
    assert first["limits"]["job_ends"] < second["limits"]["job_ends"]
    spare = second["limits"]["job_ends"] - space.events("stopped")[-1]["at"]
    print(f"It was preempted on '{first_node}', resumed on '{field('NodeList')}', and ended with {spare:.0f} s left.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=3, help="the job's time limit")
    options = parser.parse_args()
    enter_a_network_with_no_way_out()
    with throwaway() as space:
        toy_space(space).edit("params.py", "SLEEP = 0", f"SLEEP = {RUN_SECONDS}")
        space.env["PATH"] = f"{Path(sys.executable).parent}:{SYSTEM_PATH}"
        hosts = [Host(space, name, number, True) for number, name in enumerate(["login", "one", "two"], 1)]
        login = hosts[0]
        try:
            start_slurm(space, login, hosts[1:])
            print(ask(login, "sinfo", "--version"))
            live_through(space, login, options.minutes)
            check(space, len(space.events("opened")))
            command = ["autoresearch", "run", *space.agent(PLAN), "--max-experiments=0"]
            for launcher in (["salloc", "--time=10"], ["salloc", "--time=10", "srun", "--ntasks=1"]):
                output = ask(login, *launcher, *command)
                print(f"Under `{shlex.join(launcher)}`:", *re.findall(r"(?m)^.*Slurm.*", output), sep="\n")
        except AssertionError:
            print(login.output("slurmctld")[-3000:], hosts[1].output("slurmd")[-3000:], sep="\n")
            raise
        finally:
            for host in hosts:
                host.kill()


if __name__ == "__main__":
    main()
