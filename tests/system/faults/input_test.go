//go:build system

package faults_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"sbx/internal/proto/busapi"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// stray is a pipe to pass where none is wanted.
type stray struct{ theirs, ours *os.File }

func newStray(t *testing.T) stray {
	t.Helper()
	ours, theirs, err := os.Pipe()
	bed.Check(t, err)
	return stray{theirs, ours}
}

// isClosed waits for end of file on the pipe, which shows that nobody has kept a copy.
func (s stray) isClosed(t *testing.T) {
	t.Helper()
	defer s.ours.Close()
	bed.Check(t, errors.Join(s.theirs.Close(), s.ours.SetDeadline(time.Now().Add(bed.Timeout))))
	if _, err := io.ReadAll(s.ours); err != nil {
		t.Errorf("a descriptor was kept: %v", err)
	}
}

func descriptors(t *testing.T, pid any) int {
	t.Helper()
	open, err := os.ReadDir(fmt.Sprintf("/proc/%v/fd", pid))
	bed.Check(t, err)
	return len(open)
}

func TestBadCallsOnTheBusGetAnErrorAndLeakNothing(t *testing.T) {
	type options = map[string]any
	root := bed.Root(t)
	root.Project("calls", "")
	id := root.Sbxctl("start", "--detach", "calls", "sleep", "600").OK().Out()
	t.Cleanup(func() { root.Sbxctl("stop", id).OK() })
	bus, err := dbus.ConnectSystemBus()
	bed.Check(t, err)
	defer bus.Close()
	daemon, pipe := runs.DaemonPID(t), newStray(t)
	before, manager := descriptors(t, daemon), bus.Object(busapi.Name, busapi.Path)
	huge, fd, command := strings.Repeat("x", 9<<20), dbus.UnixFD(pipe.theirs.Fd()), []string{"true"}

	for i, call := range [][]any{
		{"Manager1.Start"}, {"Manager1.Start", 1, 2, 3},
		{"Manager1.Start", "calls", "true", options{}},
		{"Manager1.Start", "calls", command, []string{}},
		{"Manager1.Start", "", command, options{}},
		{"Manager1.Start", huge, command, options{}},
		{"Manager1.Start", "calls", []string{huge}, options{}},
		{"Manager1.Start", "calls", command, options{huge: true}},
		{"Manager1.Start", "calls", command, options{"read": 7}},
		{"Manager1.Start", "calls", command, options{"read": fd}},
		{"Manager1.Start", "calls", command, options{"publish": []int64{1 << 40}}},
		{"Manager1.Start", "calls", command, options{"publish": options{"a": options{"b": 1}}}},
		{"Manager1.Start", "calls", command, options{"publish": []string{"80"}}},
		{"Manager1.Stop", fd}, {"Manager1.Stop", 7}, {"Manager1.Stop", huge},
		{"Manager1.Get", "../0/" + id}, {"Manager1.Get", id, id}, {"Manager1.List", fd},
		{"Manager1.Allow", id, []string{huge}},
		{"Manager1.Allow", id, slices.Repeat([]string{"a.example"}, 30000)},
		{"Manager1.Answer", id, huge, huge},
		{"Manager1.Missing"},
		{"Private1.StartPlan", "not packed"}, {"Private1.StartPlan", busapi.Pack([]byte{0xa0})},
		{"Private1.StartPlan", busapi.Pack(slices.Repeat([]byte{0x81}, 1<<16))},
		{"Private1.SetSecret", "../..", "KEY", []byte("v")},
		{"Private1.SetSecret", "calls", "KEY", []byte(huge[:1<<17])},
		{"Private1.RemoveSecret", "calls", ".."}, {"Private1.Secrets", huge},
		{"Private1.Forget", ".."}, {"Private1.Log", huge, int64(-1)},
	} {
		err := manager.Call("io.sbx."+call[0].(string), 0, call[1:]...).Err
		reply, ok := errors.AsType[dbus.Error](err)
		crashed := strings.Contains(reply.Name, "NoReply") || strings.Contains(reply.Error(), "sbxd failed")
		if !ok || crashed || len(reply.Error()) > 32<<10 {
			t.Errorf("call %d, of %s: %.300v", i, call[0], err)
		}
	}
	bed.Check(t, manager.Call(busapi.Name+".Allow", 0, id, []string{"a.example"}).Err)
	pipe.isClosed(t)
	if now := runs.DaemonPID(t); now != daemon {
		t.Fatal("sbxd died")
	}
	bed.Eventually(t, "sbxd's descriptors to be as few as before", func() bool {
		return descriptors(t, daemon) <= before
	})
}

func TestBadRequestsOnTheControlSocketGetAnErrorAndLeakNothing(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		id := u.Project("demo", runs.Offline).Detach("sleep", "600")
		pid, pipe := runs.Show(u, id).PID, newStray(t)
		before := descriptors(t, pid)
		folder, err := os.Open(u.Home)
		bed.Check(t, err)
		defer folder.Close()
		pipes := func(count int) []*os.File { return slices.Repeat([]*os.File{pipe.theirs}, count) }
		raw := func(data string) func(*wire.Conn) error {
			return func(c *wire.Conn) error {
				_, err := io.WriteString(c, data)
				return errors.Join(err, c.CloseWrite())
			}
		}
		message := func(request any, files ...*os.File) func(*wire.Conn) error {
			return func(c *wire.Conn) error { return c.Send(request, files...) }
		}
		run := control.Request{Run: &control.Run{Args: []string{"true"}}}
		answer := func(send func(*wire.Conn) error) (event control.Event) {
			conn, err := runs.Store(u).Dial(id)
			bed.Check(t, err)
			defer conn.Close()
			_ = send(conn) // the refusal may come before all is sent
			bed.Check(t, conn.Receive(&event))
			return event
		}
		for name, send := range map[string]func(*wire.Conn) error{
			"nothing":            raw(""),
			"a huge length":      raw("\xff\xff\xff\xff"),
			"half a message":     raw("\x00\x00\x01\x00\xa1"),
			"noise":              raw("\x00\x00\x00\x02\xff\xff"),
			"a wrong type":       message(map[string]any{"Run": "true"}, pipes(3)...),
			"no request":         message(control.Request{}, pipes(250)...),
			"too few streams":    message(run, pipes(2)...),
			"a folder as stream": message(run, pipe.theirs, pipe.theirs, folder),
			"a second command":   message(control.Request{Run: &control.Run{Main: true}}, pipes(3)...),
			"a huge file name":   message(control.Request{Put: strings.Repeat("x", 1<<16)}, pipes(1)...),
		} {
			if event := answer(send); event.Failure == nil {
				t.Errorf("%s: %+v", name, event)
			}
		}
		if event := answer(message(run, pipes(3)...)); !event.Started {
			t.Errorf("a good request: %+v", event)
		}
		pipe.isClosed(t)
		u.Sbxctl("exec", id, "pgrep", "sleep").OK()
		bed.Eventually(t, "the descriptors to be as few as before", func() bool {
			return descriptors(t, pid) <= before
		})
	})
}
