"""What `run` needs to know of the Slurm job that it is in."""

import os
import re
import subprocess
import time

from autoresearch.record.observer import Observer
from autoresearch.record.workspace import Workspace
from autoresearch.text import decode

ANSWER_SECONDS = 30  # for squeue, whose controller may be busy
LOCK_SECONDS = 300  # a file server holds the lock of a dead machine until its lease runs out
UNLIMITED = "UNLIMITED"
TIME_LEFT = re.compile(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)")  # days-hours:minutes:seconds, without leading zeros


def is_requeued() -> bool:
    return os.environ.get("SLURM_RESTART_COUNT", "0") not in ("", "0")


def job_end(observer: Observer) -> float | None:
    """Return when the Slurm job ends, in Unix time, or None if there is no job, no limit, or no way to find out."""
    job = os.environ.get("SLURM_JOB_ID")
    if not job:
        return None
    answer = _ask_for_the_time_left(job)
    if answer == UNLIMITED:
        observer.note(f"Slurm job {job} has no time limit.")
        return None
    end = _end_from(answer)
    if end is None:
        observer.note(
            f"SLURM_JOB_ID names job {job}, but neither `squeue` nor SLURM_JOB_END_TIME gives an end that is still "
            "ahead. If the job has a time limit, give a shorter `--for`, or the closing check may be cut off."
        )
        return None
    if is_requeued():
        observer.note(f"Slurm job {job} has been requeued.")
    if "SLURMD_NODENAME" not in os.environ:
        observer.note(
            f"This shell holds Slurm job {job}, but is not on one of its nodes, as after a plain `salloc`. "
            "To use the job's GPUs without Ray, start `run` with `srun --ntasks=1 --pty`."
        )
    return end


def _ask_for_the_time_left(job: str) -> str:
    """Return the job's time left as squeue prints it, or an empty string if squeue does not say.

    The row is picked by its id, since squeue lists a whole array when it is asked for the array's last job.
    """
    command = ["squeue", "--noheader", "--jobs", job, "--format", "%A %L"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}  # the user's filters
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=ANSWER_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    rows = [line.split() for line in decode(done.stdout).splitlines()]
    return next((row[1] for row in rows if len(row) == 2 and row[0] == job), "")


def _end_from(time_left: str) -> float | None:
    """Return the job's end in Unix time, from squeue's answer or else from SLURM_JOB_END_TIME.

    The variable comes second, because old versions of Slurm lack it and it misses a change of the limit. But it is
    there in containers, where squeue may not be.
    """
    if match := TIME_LEFT.fullmatch(time_left):
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return time.time() + ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    end = os.environ.get("SLURM_JOB_END_TIME", "")
    if end.isdecimal() and int(end) > time.time():  # a shell in tmux can outlive its job
        return int(end)
    return None


def wait_for_the_last_runner(workspace: Workspace, observer: Observer) -> None:
    """In a requeued job, wait for the earlier runner's lock to be released.

    Failing at the lock would lose the rest of the night, with nobody there to start the job again.
    """
    if not is_requeued() or not workspace.runner:
        return
    observer.note(f"The workspace is still locked, so this requeued job waits for up to {LOCK_SECONDS // 60} minutes.")
    deadline = time.monotonic() + LOCK_SECONDS
    while workspace.runner and time.monotonic() < deadline:
        time.sleep(1)
