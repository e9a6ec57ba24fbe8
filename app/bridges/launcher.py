"""This script sandboxes a program, to hide one folder: `launcher.py METHOD FOLDER [COMMAND...]`.

Both methods, a mount namespace and Landlock, need Linux. This is a script of its own, since a
process with threads cannot enter a user namespace. With no command, its exit status only says
whether the method works here.
"""

import ctypes
import os
import signal
import struct
import sys
from contextlib import suppress
from pathlib import Path

_CLONE_NEWUSER, _CLONE_NEWNS = 0x1000_0000, 0x0002_0000  # These come from linux/sched.h.
_MS_RDONLY = 1  # This comes from linux/mount.h.
_CANNOT_RUN = 126  # A shell uses this status for the same purpose.

# These come from linux/landlock.h, linux/prctl.h and asm-generic/unistd.h.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_CREATE_RULESET_VERSION = _RULE_PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_COUNT_OF_RIGHTS = {1: 13, 2: 14, 3: 15}  # Each version of Landlock has this many access bits.
_PR_SET_NO_NEW_PRIVS = 38


def _call_libc(function: str, *arguments: int | bytes | None) -> int:
    """Calls a function of the C library, and raises `OSError` if it fails."""
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = ctypes.CDLL(None, use_errno=True)[function](*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _enter_namespaces() -> None:
    """Gives the process its own table of mounts, and leaves its user and group as they are."""
    user, group = os.geteuid(), os.getegid()
    _call_libc("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text, encoding="ascii")


def _mount_over(folder: Path) -> None:
    """Hides the folder under an empty, read-only file system."""
    _enter_namespaces()
    _call_libc("mount", b"none", bytes(folder), b"tmpfs", _MS_RDONLY, None)
    _enter_namespaces()  # Even root cannot undo a mount that its namespace has inherited.


def _restrict_with_landlock(folder: Path) -> None:
    """Grants access to everything beside the path to the folder, since Landlock cannot deny.

    Listing stays free everywhere, since the folders on that path could not be listed otherwise.
    """
    version = _call_libc("syscall", _CREATE_RULESET, None, 0, _CREATE_RULESET_VERSION)
    on_folders = ((1 << _COUNT_OF_RIGHTS[min(version, 3)]) - 1) & ~_READ_DIR
    on_files = on_folders & (_EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE)
    handled = struct.pack("=Q", on_folders)  # These rights are denied unless a rule grants them.
    ruleset = _call_libc("syscall", _CREATE_RULESET, handled, len(handled), 0)
    ancestors = {folder, *folder.parents}
    for entry in {each for parent in folder.parents for each in parent.iterdir()} - ancestors:
        with suppress(OSError):  # It may have gone meanwhile.
            if not entry.is_symlink():  # What a link leads to has its own rule, or must have none.
                descriptor = os.open(entry, os.O_PATH | os.O_NOFOLLOW)
                rule = struct.pack("=Qi", on_folders if entry.is_dir() else on_files, descriptor)
                _call_libc("syscall", _ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0)
                os.close(descriptor)
    _call_libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)  # Landlock requires this first.
    _call_libc("syscall", _RESTRICT_SELF, ruleset, 0)


def main(method: str, folder: str, *command: str) -> None:
    try:
        {"namespace": _mount_over, "Landlock": _restrict_with_landlock}[method](Path(folder))
        if command:
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these two.
                signal.signal(number, signal.SIG_DFL)
            os.execv(command[0], command)
    except OSError as error:
        prefix = f"cannot run {command[0]}: " if command else ""
        sys.stderr.write(f"{prefix}{error.strerror}\n")
        sys.exit(_CANNOT_RUN)


if __name__ == "__main__":
    main(*sys.argv[1:])
