"""A fault of the machine is retried, or stops the session with its cause. No idea is blamed for it."""

import asyncio
import ctypes
import fcntl
import os
import resource
import select
import shutil
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
from forks import Fork, hold, replace_call, start
from spaces import wait_until

from autoresearch.agents.pool import AgentState
from autoresearch.record import git

SCORES = ["10.000000", "9.000000", "8.000000"]
GPU_LOST = "RuntimeError: No CUDA GPUs are available"
GPU_TAKEN = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"


def with_short_pauses():
    sleep = asyncio.sleep
    asyncio.sleep = lambda seconds: sleep(min(seconds, 0.1))


def break_the_gpu(toy, error, calls):
    """From the first run of A=4.0 on, so many commands fail. The returned file holds how many are left."""
    left = toy.base / "gpu" / "failures"
    left.parent.mkdir()
    left.write_text(str(calls))
    fault = f"""left = int(open({str(left)!r}).read())
if left and (params.A == 4 or left < {calls}):
    open({str(left)!r}, "w").write(str(left - 1))
    raise SystemExit({error!r})
"""
    toy.edit("score.py", "seed =", fault + "seed =")
    toy.configure(writable=[str(left.parent)])
    return left


@pytest.mark.parametrize(("error", "calls"), [(GPU_TAKEN, 1), (GPU_LOST, 3)])
def test_a_gpu_that_comes_back_costs_no_idea(toy, error, calls):
    break_the_gpu(toy, error, calls)
    text = start(toy, "A=4.0", prepare=with_short_pauses).finish()
    assert toy.column("score") == SCORES[:2]
    assert error in text


@pytest.mark.parametrize("gate", [None, "screen"])
def test_a_gpu_that_stays_lost_stops_the_session_with_its_cause(toy, gate):
    left = break_the_gpu(toy, GPU_LOST, 99)
    toy.configure(**{gate: "$AUTORESEARCH_PYTHON -S score.py"} if gate else {})
    last_line = start(toy, "A=4.0", prepare=with_short_pauses).finish(1).splitlines()[-1]
    assert "The machine has failed" in last_line
    assert GPU_LOST in last_line
    assert toy.column("score") == SCORES[:1]
    left.write_text("0")
    Fork(toy, "run").finish()
    assert toy.column("score") == SCORES[:2]


def test_an_idea_that_is_too_large_for_the_gpu_is_still_a_crash(toy):
    toy.edit("score.py", "seed =", f"if params.A == 4: raise SystemExit({GPU_TAKEN!r})\nseed =")
    start(toy, "A=4.0").finish()
    assert toy.column("status") == ["keep", "crash"]
    assert len(toy.events("run_lost")) == 1


@pytest.mark.parametrize("overlap", [False, True])
def test_a_scratch_folder_deleted_during_a_run(toy, overlap):
    toy.configure(overlap=overlap)
    with hold(toy, 4.0) as held:
        runner = start(toy, "A=4.0")
        held()
        (toy.base / "cache").rename(toy.base / "bin")
        shutil.rmtree(toy.base / "bin", ignore_errors=True)
    assert "scratch copy was deleted" in runner.finish()
    assert toy.column("score") == SCORES[:2]


def test_a_scratch_folder_deleted_during_a_turn(toy):
    toy.configure(confine=False)
    clear = "put('A', 1); import shutil; shutil.rmtree(os.environ['AUTORESEARCH_CACHE'])"
    start(toy, clear, "A=4.0", experiments=1).finish()
    assert toy.column("score") == SCORES[:2]


@pytest.mark.parametrize("name", ["index", "refs/heads/autoresearch/t", "refs/autoresearch/t/2"])
def test_a_stale_git_lock_is_named_and_left_alone(toy, name):
    def without_waiting():
        git.LOCK_PAUSES = (0, 0)

    lock = toy.root / ".git" / f"{name}.lock"
    with hold(toy, 4.0) as held:
        runner = start(toy, "A=4.0", "B=4.0", flags=["--tag", "t"], prepare=without_waiting)
        held()
        lock.touch()
    assert f"{lock}. If no git command is at work, delete that file." in runner.finish(1).splitlines()[-1]
    lock.unlink()
    Fork(toy, "run").finish()
    assert toy.column("score") == SCORES
    assert not toy.failures()
    assert toy.git("status", "--porcelain") == "?? results.tsv"


def test_a_git_lock_that_goes_away_is_waited_for(toy):
    lock = toy.root / ".git" / "index.lock"

    def release_at_the_first_pause():
        sleep = time.sleep
        time.sleep = lambda seconds: lock.unlink(missing_ok=True) if seconds >= 0.1 else sleep(seconds)

    lock.touch()
    toy.write("score.py", toy.read("score.py") + "# uncommitted, so the index has to change\n")
    assert "locked" not in start(toy, "A=4.0", prepare=release_at_the_first_pause).finish()
    assert toy.git("status", "--porcelain") == "?? results.tsv"


@pytest.fixture
def small_disk(toy, request):
    """A folder of 4 MB by default in a mount namespace of its own, seen through a process that stays in there."""
    disk = toy.base / "disk"
    disk.mkdir()
    size = getattr(request, "param", 4)
    script = f'mount -t tmpfs -o size={size}m tmpfs "$0" && echo mounted && read -r _'
    if not shutil.which("unshare"):
        pytest.skip("needs Linux")
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, disk]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        if not keeper.stdout.readline():
            pytest.skip("needs user namespaces")
        yield keeper.pid, disk, Path(f"/proc/{keeper.pid}/root{disk}")


def join_the_namespace_of(keeper):
    for kind in ("user", "mnt"):
        assert ctypes.CDLL(None).setns(os.open(f"/proc/{keeper}/ns/{kind}", os.O_RDONLY), 0) == 0


@pytest.mark.parametrize("small_disk", [560], indirect=True)
@pytest.mark.parametrize("file", ["'checkpoint'", "os.environ['TMPDIR'] + '/dump'"])
def test_an_edit_that_fills_the_disk_is_one_crash(toy, small_disk, file):
    keeper, inside, outside = small_disk
    toy.root = shutil.copytree(toy.root, outside / "project")
    toy.env["AUTORESEARCH_CACHE"] = str(inside / "cache")
    greedy = f"import os\nwhile True: open({file}, 'ab').write(bytes(2**22))"

    def enter():
        join_the_namespace_of(keeper)
        os.chdir(inside / "project")

    toy.configure(system={"policy": {"repairs": 0}})
    start(toy, f"open('params.py', 'a').write({greedy!r})", "A=4.0", prepare=enter).finish()
    assert toy.column("status") == ["keep", "crash", "keep"]
    assert "filled the disk" in toy.reasons()[1]


def test_data_that_was_cleared_with_the_cache_is_set_up_again(toy):
    data = '"$AUTORESEARCH_CACHE/data"'
    toy.configure(setup=f"touch {data}", run=f"cat {data} && $AUTORESEARCH_PYTHON -S score.py")
    with hold(toy, 4.0) as held:
        runner = start(toy, "A=4.0", "put('A', 4.0); put('B', 4.0)", prepare=with_short_pauses)
        held()
        shutil.rmtree(toy.base / "cache")
    assert "The cache was cleared" in runner.finish()
    assert toy.column("score") == SCORES


@pytest.mark.parametrize("holds", ["workspace", "cache"])
def test_a_full_disk_stops_the_session_with_its_cause(toy, small_disk, holds):
    keeper, inside, outside = small_disk

    def enter():
        join_the_namespace_of(keeper)
        os.chdir(inside / "project" if holds == "workspace" else toy.root)
        usage = shutil.disk_usage
        shutil.disk_usage = lambda path: usage(path)._replace(free=2**40)  # or the session would not begin

    with hold(toy, 4.0) as held:
        if holds == "workspace":
            toy.root = shutil.copytree(toy.root, outside / "project")
        else:
            toy.env["AUTORESEARCH_CACHE"] = str(inside)
        runner = start(toy, "A=4.0", "put('A', 4); put('B', 4)", prepare=enter)
        held()
        with pytest.raises(OSError, match="No space left"):
            (outside / "filler").write_bytes(bytes(5 * 2**20))
        if holds == "cache":  # the copy that is deleted next must not make room
            for number, path in enumerate(path for path in list(outside.glob("scratch/**/*")) if path.is_file()):
                os.link(path, outside / f"link-{number}")
    assert "The disk is full" in runner.finish(1).splitlines()[-1]
    (outside / "filler").unlink()
    Fork(toy, "run", prepare=enter).finish()
    assert toy.column("score") == SCORES
    assert not toy.failures()


def test_half_a_row_is_never_left_in_the_log(toy):
    earlier = "commit\tloss\tmemory_gb\tstatus\tdescription\n" + "abcdef0\t11\t0.0\tkeep\tan earlier idea\n" * 3000
    toy.write("results.tsv", earlier)
    room = len(earlier) + 12
    start(toy, "A=4.0", prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))).finish(1)
    assert toy.read("results.tsv") == earlier
    Fork(toy, "run").finish()
    assert toy.column("score")[3000:] == SCORES[:2]


def test_a_closed_pipe_changes_neither_the_session_nor_its_status(toy):
    def close_the_pipe():
        reader, writer = os.pipe()
        os.dup2(writer, 1)
        os.close(reader)

    start(toy, "A=4.0", prepare=close_the_pipe).finish()
    assert toy.column("status") == ["keep", "keep"]


@pytest.mark.parametrize(("hangup", "status"), [(signal.SIG_DFL, 129), (signal.SIG_IGN, 0)])
def test_a_closed_terminal_pauses_the_session_unless_hangups_are_ignored(toy, hangup, status):
    window, terminal = os.openpty()
    toy.env["TERM"] = "xterm"

    def attach():
        os.close(window)
        signal.signal(signal.SIGHUP, hangup)
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        for descriptor in range(3):
            os.dup2(terminal, descriptor)

    def has_begun():
        while select.select([window], [], [], 0)[0]:  # or the runner would wait for room to print
            os.read(window, 2**16)
        return any(event["request"]["experiment"] for event in toy.events("run_began"))

    with hold(toy, 4.0):
        runner = start(toy, "A=4.0", prepare=attach)
        wait_until(has_begun)
        os.close(terminal)
        os.close(window)
        if status:
            runner.wait()
    assert runner.wait() == status
    assert not toy.workers()
    if status:
        Fork(toy, "run").finish()
    assert toy.column("score") == SCORES[:2]


def clock_jumps(seconds, when=lambda: True):
    true_time = time.time
    time.time = lambda: true_time() + seconds * when()


@pytest.mark.parametrize("days", [-400, 400])
def test_a_clock_that_jumps_changes_no_wait_and_no_time_limit(toy, days):
    overloaded = "sys.exit('API Error: 529 Overloaded')"
    noted = []

    def prepare():
        replace_call(AgentState, "note", lambda call, *_: noted.append(call()))  # from here on, the agent is waited for
        clock_jumps(days * 86400, when=lambda: bool(noted))

    runner = start(toy, overloaded, "A=4.0", experiments=1, flags=["--for", "1h"], prepare=prepare)
    assert "reached the limit of 1 experiment" in runner.finish()
    assert toy.column("score") == SCORES[:2]
    assert abs(toy.events()[-1]["at"] - time.time()) > 86400
    assert 0 < toy.events()[-1]["elapsed"] < 3600


def test_a_session_begun_after_the_clock_was_set_back_is_the_one_to_resume(toy):
    start(toy, "A=6.0", flags=["--tag", "first"]).finish()
    start(toy, "sys.exit(127)", flags=["--tag", "second"], prepare=lambda: clock_jumps(-86400)).finish(1)
    assert "Resuming on autoresearch/second" in start(toy, "A=4.0").finish()
