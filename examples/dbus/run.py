#!/usr/bin/python3
"""run.py PROJECT COMMAND [ARG...] runs a command in a sandbox and exits with its status. It needs python3-jeepney."""

import sys
from typing import Any

from jeepney import DBusAddress, DBusErrorResponse, MatchRule, message_bus, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

SBX = DBusAddress("/io/sbx/Manager1", bus_name="io.sbx.Manager1", interface="io.sbx.Manager1")
bus = open_dbus_connection("SYSTEM")


def call(method: str, signature: str, *args: Any) -> Any:
    return unwrap_msg(bus.send_and_get_reply(new_method_call(SBX, method, signature, args)))


def run(project: str, command: list[str]) -> int:
    exited = MatchRule(type="signal", interface=SBX.interface, member="Exited")
    bus.send_and_get_reply(message_bus.AddMatch(exited))
    # Subscribe first, because a short command can exit before Start returns.
    with bus.filter(exited, bufsize=1024) as signals:
        (sandbox,) = call("Start", "sasa{sv}", project, command, {"env": ("as", ["CI=true"])})
        print("started", sandbox, flush=True)
        # The record is authoritative. A signal only says when to read it again.
        while (record := call("Get", "s", sandbox)[0])["state"][1] == "running":
            try:
                bus.recv_until_filtered(signals, timeout=30)
            except TimeoutError:
                pass
            except KeyboardInterrupt:
                call("Stop", "s", sandbox)
    print("ended:", record["reason"][1])
    return int(record["exit_status"][1])


try:
    sys.exit(run(sys.argv[1], sys.argv[2:]))
except DBusErrorResponse as error:
    sys.exit(f"{error.name}: {error.data[0]}")
