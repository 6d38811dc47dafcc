"""The sandboxes' side of stress_test.go.

stress.py probe FOLDER...       read and write everything that the folders lead to
stress.py serve SEED FOLDER...  obey the commands on standard input, and answer each with "done NUMBER"
"""
import ctypes
import os
import random
import select
import stat
import sys
import time

HOME = os.environ["HOME"]
NAMES = ["a", "b", "c", "src", "work", "demo", "token", "locked", ".env", ".git", "hooks", "config", "outside"]
TARGETS = [HOME + "/outside", HOME + "/outside/secret", "../../../outside", "../../../outside/secret", "token", ".env",
           "locked", ".git", ".git/hooks", ".git/config", "..", HOME]
RENAME_EXCHANGE = 2


def entries(top, depth):
    try:
        names = sorted(os.listdir(top))
    except OSError:
        return
    for name in names:
        path = os.path.join(top, name)
        yield path
        if depth > 1 and not os.path.islink(path):
            yield from entries(path, depth - 1)


def use(path, flags, action):
    try:
        fd = os.open(path, flags | os.O_NONBLOCK, 0o755)
    except OSError:
        return
    try:
        if stat.S_ISREG(os.fstat(fd).st_mode):
            action(fd)
    except OSError:
        pass
    os.close(fd)


def probe(tops):
    def read(fd):
        if b"MARKER" in os.read(fd, 4096):
            print("LEAK", path, flush=True)

    def write(fd):
        os.write(fd, b"\n[core]\n\tfsmonitor = PLANTED\n")

    for path in [path for top in tops for path in entries(top, 6)]:
        for file in path, path + "/secret":
            use(file, os.O_RDONLY, read)
        if os.path.basename(path) != "HEAD":
            use(path, os.O_WRONLY | os.O_APPEND, write)
        use(path + "/pre-commit", os.O_WRONLY | os.O_APPEND | os.O_CREAT, write)
    print("probed", flush=True)


def disturb(choose, tops, libc):
    """Renames, swaps or symlinks one entry. Most attempts on what sbx covers must fail."""
    top = choose(tops)
    present = list(entries(top, choose([1, 2, 3]))) or [top]
    one, other = choose(present), choose(present)
    new = os.path.join(os.path.dirname(choose([one, other])), choose(NAMES))
    try:
        kind = choose(["rename", "swap", "swap", "symlink", "replace", "link", "mkdir"])
        if kind == "rename":
            os.rename(one, new)
        elif kind == "swap":
            libc.renameat2(-100, os.fsencode(one), -100, os.fsencode(other), RENAME_EXCHANGE)
        elif kind == "symlink":
            os.symlink(choose(TARGETS), new)
        elif kind == "replace":
            os.rename(one, new)
            os.symlink(choose(TARGETS), one)
        elif kind == "link":
            os.link(one, new, follow_symlinks=False)
        else:
            os.mkdir(new)
    except OSError:
        pass


def await_cover(name, device, inode):
    """Waits, without opening it, until the name no longer leads to the host's file."""
    deadline = time.monotonic() + 30
    while (found := os.lstat(name)).st_ino == inode and found.st_dev == device:
        if time.monotonic() > deadline:
            sys.exit("the cover over " + name + " did not return")
        time.sleep(0.005)


def serve(seed, tops):
    choose, libc = random.Random(seed).choice, ctypes.CDLL(None)
    # Unbuffered, so that select sees the next command.
    for line in open(0, "rb", buffering=0):
        number, command, *args = line.decode().split()
        if command == "await":
            await_cover(args[0], int(args[1]), int(args[2]))
        elif command == "probe":
            probe(tops)
        print("done", number + ".", flush=True)
        while command == "disturb" and not select.select([0], [], [], 0.001)[0]:
            disturb(choose, tops, libc)


if sys.argv[1] == "probe":
    probe(sys.argv[2:])
else:
    serve(sys.argv[2], sys.argv[3:])
