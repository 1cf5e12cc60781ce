"""Give a process a view of the machine in which it can leave nothing behind, with Linux's namespaces.

Landlock cannot do this. It has to grant /dev/shm, where multiprocessing keeps its locks, and it governs neither
System V memory nor a file's attributes. A process under Landlock cannot mount, so this has to come first.
"""

import contextlib
import ctypes
import fcntl
import functools
import os
import socket
import stat
import struct
from collections.abc import Container, Sequence
from pathlib import Path

SHARED_MEMORY = Path("/dev/shm")

# System calls, the same on every architecture.
OPEN_TREE = 428
MOVE_MOUNT = 429
MOUNT_SETATTR = 442

NEW_MOUNTS = 0x00020000
NEW_IPC = 0x08000000
NEW_USER = 0x10000000
NEW_NETWORK = 0x40000000

HERE = -100
RECURSIVE = 0x8000
CLONE = 1
FROM_DESCRIPTOR = 4
READ_ONLY = 1
FOLLOWER = 1 << 19  # the machine's mounts reach us, as an automounter needs, and ours do not reach it
DROP_CAPABILITY = 24
SYS_ADMIN = 21
SET_INTERFACE_FLAGS = 0x8914
UP = 1


def not_isolated(obstacle: str) -> str:
    return f"train.py can leave weights in shared memory for a later run. It is not isolated: {obstacle}."


def isolate(writable: Sequence[Path]) -> None:
    """Make all but `writable` read-only, and shared memory private. The process must have only one thread."""
    _unshare(NEW_MOUNTS | NEW_IPC)
    _set_on_all_mounts(propagation=FOLLOWER)
    kept = {path.resolve(): _clone(path) for path in [*writable, Path("/proc")] if path.exists()}
    _set_on_all_mounts(attributes=READ_ONLY)
    in_memory = _clone_what_the_user_keeps_in_memory(kept)
    call_libc("mount", b"tmpfs", bytes(SHARED_MEMORY), b"tmpfs", 0, None)
    for path, clone in in_memory.items():
        if stat.S_ISDIR(os.fstat(clone).st_mode):
            path.mkdir()
        else:
            path.touch()
    for path, clone in [*in_memory.items(), *sorted(kept.items())]:
        call_libc("syscall", MOVE_MOUNT, clone, b"", HERE, bytes(path), FROM_DESCRIPTOR)
        os.close(clone)
    os.chdir(Path.cwd())  # the working directory still refers to the old mount
    call_libc("prctl", DROP_CAPABILITY, SYS_ADMIN, 0, 0, 0)  # or root could make them writable again


def leave_the_network() -> None:
    """Move to a network with only a private loopback, on which a project's tests can still reach each other."""
    _unshare(NEW_NETWORK)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))


def _clone_what_the_user_keeps_in_memory(writable: Container[Path]) -> dict[Path, int]:
    """Clone the mounts of the folders in /dev/shm, such as a cache or a corpus, and of writable paths there.

    Other files are left out, since they are mostly other programs' locks.
    """
    clones = {}
    for path in SHARED_MEMORY.iterdir():
        with contextlib.suppress(OSError):  # it is gone, or another user's
            if path in writable or stat.S_ISDIR(path.lstat().st_mode):
                clones[path] = _clone(path)
    return clones


def _unshare(namespaces: int) -> None:
    user = os.geteuid()
    group = os.getegid()
    if user == 0:  # in a user namespace, root would lose its access to other users' files
        call_libc("unshare", namespaces)
        return
    call_libc("unshare", NEW_USER | namespaces)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _set_on_all_mounts(attributes: int = 0, propagation: int = 0) -> None:
    change = struct.pack("4Q", attributes, 0, propagation, 0)
    call_libc("syscall", MOUNT_SETATTR, HERE, b"/", RECURSIVE, change, len(change))


def _clone(path: Path) -> int:
    return call_libc("syscall", OPEN_TREE, HERE, bytes(path), CLONE | RECURSIVE)


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def call_libc(function: str, *arguments: int | bytes | None) -> int:
    result: int = getattr(_libc(), function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result
