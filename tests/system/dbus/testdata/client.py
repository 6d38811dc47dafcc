#!/usr/bin/python3
"""client.py METHOD SIGNATURE ARGUMENTS calls sbxd, and prints the reply as JSON. With no arguments it prints signals."""

import ast
import json
import sys
from typing import Any

from jeepney import DBusAddress, HeaderFields, MatchRule, MessageType, message_bus, new_method_call
from jeepney.io.blocking import open_dbus_connection

SBX = DBusAddress("/io/sbx/Manager1", bus_name="io.sbx.Manager1", interface="io.sbx.Manager1")
bus = open_dbus_connection("SYSTEM")


def plain(value: Any) -> Any:
    """Takes the values out of their variants."""
    if isinstance(value, dict):
        return {name: plain(inner) if kind == "a{sv}" else inner for name, (kind, inner) in value.items()}
    return [plain(item) for item in value] if isinstance(value, (list, tuple)) else value


def listen() -> None:
    bus.send_and_get_reply(message_bus.AddMatch(MatchRule(type="signal", interface=SBX.interface)))
    print("listening", flush=True)
    while True:
        message = bus.receive()
        if message.header.fields.get(HeaderFields.interface) == SBX.interface:
            print(message.header.fields[HeaderFields.member], json.dumps(plain(message.body), sort_keys=True), flush=True)


def call(method: str, signature: str = "", arguments: str = "[]") -> None:
    reply = bus.send_and_get_reply(new_method_call(SBX, method, signature or None, tuple(ast.literal_eval(arguments))))
    if reply.header.message_type == MessageType.error:
        sys.exit(f"{reply.header.fields[HeaderFields.error_name]}: {reply.body[0]}")
    if reply.body:
        print(json.dumps(plain(reply.body[0])))


if sys.argv[1:]:
    call(*sys.argv[1:])
else:
    listen()
