"""The start of each script in streams_test.go."""

import array, os, pty, socket, sys

from jeepney import DBusAddress, HeaderFields, MatchRule, new_method_call, new_signal
from jeepney.io.blocking import open_dbus_connection

SBX = DBusAddress("/io/sbx/Manager1", bus_name="io.sbx.Manager1", interface="io.sbx.Manager1")
bus = open_dbus_connection("SYSTEM", enable_fds=True)


def call(method, signature, *args, to=SBX):
    """Returns the reply's first value, or the error's text."""
    reply = bus.send_and_get_reply(new_method_call(to, method, signature, args))
    return reply.body[0] if reply.body else None


def start(script, options={}, **streams):
    options = options | {name: ("h", stream) for name, stream in streams.items()}
    return call("Start", "sasa{sv}", "demo", ["bash", "-c", script], options)


def run(script, options={}, **streams):
    """Returns how the run ended, as soon as that is signalled."""
    with bus.filter(MatchRule(member="Exited"), bufsize=100) as signals:
        sandbox = start(script, options, **streams)
        assert len(sandbox) == 12, sandbox
        while bus.recv_until_filtered(signals).body[0] != sandbox:
            pass
    record = call("Get", "s", sandbox)
    return " ".join([str(record["exit_status"][1]), record["reason"][1], *record["notes"][1]])


def send_raw(message, fds):
    """Sends a message with other descriptors than its body names."""
    serial = next(bus.outgoing_serial)
    data = bytearray(message.serialise(serial=serial, fds=array.array("i")))
    at = data.index(b"\x09\x01u\x00") + 4
    data[at : at + 4] = len(fds).to_bytes(4, "little")
    bus.sock.sendmsg([data], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds))] if fds else [])
    while (reply := bus.receive()).header.fields.get(HeaderFields.reply_serial) != serial:
        pass
    return reply.body[0]


