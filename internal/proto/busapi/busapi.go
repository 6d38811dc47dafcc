// Package busapi is what sbxd and its clients agree on: names, errors and the way to the bus.
package busapi

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/godbus/dbus/v5"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/proto/wire"
)

// The daemon's names.
const (
	// Name is the bus name and the public interface.
	Name = "io.sbx.Manager1"
	Path = "/io/sbx/Manager1"
	// Private is the interface for sbxctl of the same release.
	Private = "io.sbx.Private1"
)

const (
	socket      = "/run/dbus/system_bus_socket"
	errorPrefix = "io.sbx.Error."
	hintMark    = "\nhint: "
	maxMessage  = 8 << 10
)

// PlanCommand is the hidden command of sbxctl that turns a PlanRequest into a PlanReply.
const PlanCommand = "_plan"

// PlanRequest is what a start asks of the planner.
type PlanRequest struct {
	Project                 string
	Command                 []string
	Read, Write, Allow, Env []string
	Publish, HostPorts      []uint16
	Detach, Review, Ask     bool
}

// PlanReply has one field set.
type PlanReply struct {
	Plan    *plan.Plan
	Failure *fail.Error
}

// Pack carries bytes as a string, since godbus spends half a microsecond on each byte of an array.
func Pack(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

// Decode reads a message of package wire that was packed.
func Decode(packed string, v any) error {
	data, err := base64.StdEncoding.DecodeString(packed)
	if err != nil {
		return err
	}
	return wire.Unmarshal(data, v)
}

// Connect opens the system bus as a plain stream, so that the bus never passes
// descriptors on it: godbus would leak any that a stranger sent.
func Connect() (*dbus.Conn, error) {
	stream, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, fmt.Errorf("cannot reach the system bus: %w", err)
	}
	conn, err := dbus.NewConn(newSieve(stream))
	if err == nil {
		err = conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))})
	}
	if err == nil {
		err = conn.Hello()
	}
	if err != nil {
		stream.Close()
		return nil, fmt.Errorf("cannot reach the system bus: %w", err)
	}
	return conn, nil
}

// ToBus turns an error into one of the daemon's D-Bus errors, with the hint on a line of its own.
func ToBus(err error) *dbus.Error {
	failure := fail.From(err)
	if failure == nil {
		return nil
	}
	message := failure.Cause[:min(len(failure.Cause), maxMessage)]
	if failure.Hint != "" {
		message += hintMark + failure.Hint[:min(len(failure.Hint), maxMessage)]
	}
	// The planner's reply is the user's data, and the bus drops a peer that sends a bad name or string.
	kind := fail.Failed
	if failure.Kind == fail.NotFound || failure.Kind == fail.InvalidPolicy || failure.Kind == fail.Denied {
		kind = failure.Kind
	}
	return dbus.NewError(errorPrefix+string(kind), []any{text.Block(message)})
}

// FromBus is the reverse of ToBus.
func FromBus(err error) error {
	if err == nil {
		return nil
	}
	if reply, ok := errors.AsType[dbus.Error](err); ok {
		if kind, ours := strings.CutPrefix(reply.Name, errorPrefix); ours {
			cause, hint, _ := strings.Cut(reply.Error(), hintMark)
			return &fail.Error{Kind: fail.Kind(kind), Cause: cause, Hint: hint}
		}
	}
	return Unreachable(err)
}

// Unreachable is the failure for a daemon that does not answer.
func Unreachable(err error) error {
	return fail.New(fail.Failed, "sbxd does not answer: %v", err).
		WithHint("`systemctl status sbxd` and `sbxctl doctor` say why; `--backend rootless` needs no daemon")
}
