// Package busapi is what sbxd and its clients agree on: names, errors and how to connect to the bus.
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
	"sbx/internal/model/record"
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

// PlannerJob is what sbxd sends to the sbxctl that it runs as the caller. One field is set.
type PlannerJob struct {
	Plan   *PlanRequest
	Allow  *AllowRequest
	Answer *AnswerRequest
	// Changes asks for what `sbxctl changes --json` prints for this run.
	Changes *record.Record `cbor:",omitempty"`
	// Abandon is the plan of a start that has failed.
	Abandon *plan.Plan `cbor:",omitempty"`
	// Caller bounds the programs that a policy makes the planner run.
	Caller *plan.CallerLimits `cbor:",omitempty"`
}

// AnswerRequest asks for the grant of what a sandbox has requested.
type AnswerRequest struct{ ID, Question, Reply string }

// AllowRequest asks for a host to be added to a project's policy.
type AllowRequest struct{ Project, Host string }

// PlanRequest is what a start asks of the planner.
type PlanRequest struct {
	Project                 string
	Command                 []string
	Read, Write, Allow, Env []string
	Use                     []string `cbor:",omitempty"`
	Timeout                 string   `cbor:",omitempty"`
	Publish                 []string
	HostPorts               []uint16
	Detach, Review, Ask     bool
	NoSnapshot              bool
	Containers              bool   `cbor:",omitempty"`
	Dir, Worktree           string `cbor:",omitempty"`
	Resume                  string `cbor:",omitempty"`
}

// PlannerReply answers a PlannerJob. After an AllowRequest that succeeded, it is empty.
type PlannerReply struct {
	Plan    *plan.Plan
	Changes string `cbor:",omitempty"`
	Failure *fail.Error
}

// Pack turns bytes into a string for the bus. godbus decodes an array of bytes one at a time, by reflection, which
// would let a large plan keep sbxd busy for seconds.
func Pack(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

// Decode reads a wire message from the result of Pack.
func Decode(packed string, v any) error {
	data, err := base64.StdEncoding.DecodeString(packed)
	if err != nil {
		return err
	}
	return wire.Unmarshal(data, v)
}

// Conn is a connection to the system bus on which no stranger can make godbus fail or leak.
type Conn struct {
	*dbus.Conn
	socket *busSocket
}

// Connect opens the system bus.
func Connect() (*Conn, error) {
	stream, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, fmt.Errorf("cannot reach the system bus: %w", err)
	}
	passing := &busSocket{UnixConn: stream, control: wire.RightsBuffer()}
	conn, err := dbus.NewConn(&messageFilter{ReadWriteCloser: passing, each: passing.sort})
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
	return &Conn{conn, passing}, nil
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
	// The user controls the planner's reply, and the bus disconnects a peer that sends an invalid name or string.
	kind := fail.Failed
	if failure.Kind == fail.NotFound || failure.Kind == fail.InvalidPolicy || failure.Kind == fail.Denied {
		kind = failure.Kind
	}
	return dbus.NewError(errorPrefix+string(kind), []any{text.Block(message)})
}

// ToBusWithCode is ToBus for the private interface, whose errors have the failure's code as a second argument.
func ToBusWithCode(err error) *dbus.Error {
	reply := ToBus(err)
	if reply != nil {
		reply.Body = append(reply.Body, fmt.Sprintf("%.64s", text.Line(string(fail.From(err).Code))))
	}
	return reply
}

// FromBus is the reverse of ToBus and ToBusWithCode.
func FromBus(err error) error {
	if err == nil {
		return nil
	}
	if reply, ok := errors.AsType[dbus.Error](err); ok {
		if kind, ours := strings.CutPrefix(reply.Name, errorPrefix); ours {
			cause, hint, _ := strings.Cut(reply.Error(), hintMark)
			failure := &fail.Error{Kind: fail.Kind(kind), Cause: cause, Hint: hint}
			if len(reply.Body) == 2 {
				code, _ := reply.Body[1].(string)
				failure.Code = fail.Code(code)
			}
			return failure
		}
	}
	return Unreachable(err)
}

// Unreachable is the failure for a daemon that does not answer.
func Unreachable(err error) error {
	return fail.New(fail.Failed, "sbxd does not answer: %v", err).
		WithHint("`systemctl status sbxd` and `sbxctl doctor` say why; `--backend rootless` needs no daemon").
		WithCode(fail.NoDaemon)
}
