#!/usr/bin/python3
"""tasks.py PROJECT BRANCH=COMMAND... runs shell commands side by side, each in the worktree of its branch.

It prints each one's status, changes and output, and fails if any of them did. It needs python3-jeepney.
"""

import json
import sys
import tempfile

from jeepney import DBusAddress, DBusErrorResponse, MatchRule, message_bus, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

SBX = DBusAddress("/io/sbx/Manager1", bus_name="io.sbx.Manager1", interface="io.sbx.Manager1")
bus = open_dbus_connection("SYSTEM", enable_fds=True)


def call(method, signature, *args):
    return unwrap_msg(bus.send_and_get_reply(new_method_call(SBX, method, signature, args)))[0]


def start(project, task):
    branch, _, command = task.partition("=")
    output = tempfile.TemporaryFile()
    options = {"worktree": ("s", branch), "timeout": ("s", "30m"), "stdout": ("h", output), "stderr": ("h", output)}
    try:
        return branch, call("Start", "sasa{sv}", project, ["sh", "-c", command], options), output
    except DBusErrorResponse as error:  # the other tasks go on, and their output must still be collected
        print(f"{branch}: {error.data[0]}", file=sys.stderr)
        return None


def collect(signals, branch, sandbox, output):
    # The record is authoritative. A signal only says when to read it again.
    while (record := call("Get", "s", sandbox))["state"][1] == "running":
        try:
            bus.recv_until_filtered(signals, timeout=30)
        except TimeoutError:
            pass
    status = record["exit_status"][1]
    print(f"== {branch}: status {status}")
    for file in json.loads(call("Changes", "s", sandbox))["files"]:
        print(file["change"], json.dumps(file["path"], ensure_ascii=False))
    output.seek(0)
    print(output.read().decode(errors="replace"), end="")
    return status


def main(project, *tasks):
    exited = MatchRule(type="signal", interface=SBX.interface, member="Exited")
    bus.send_and_get_reply(message_bus.AddMatch(exited))
    with bus.filter(exited) as signals:
        started = [start(project, task) for task in tasks]
        statuses = [collect(signals, *job) if job else 1 for job in started]
    return 1 if any(statuses) else 0


try:
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
except DBusErrorResponse as error:
    sys.exit(f"{error.name}: {error.data[0]}")
