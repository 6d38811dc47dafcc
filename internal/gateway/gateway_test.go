package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"sbx/internal/gateway/stream"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// startWith acts as sbx-init. It returns the gateway's first message after the sockets, and the result of run.
func (r *rig) startWith(sockets []control.Socket, files ...*os.File) (*wire.Conn, control.Update, <-chan error) {
	listener := must(net.ListenUnix("unix", &net.UnixAddr{Name: r.controlPath}))
	defer listener.Close()
	ended := make(chan error, 1)
	go func() { ended <- r.run(r.t.Context()) }()
	conn := &wire.Conn{UnixConn: must(listener.AcceptUnix())}
	r.t.Cleanup(func() { conn.Close() })
	var update control.Update
	check(r.t, conn.Receive(new(control.Request)))
	check(r.t, conn.Send(control.Event{Sockets: sockets, Sync: 1}, files...))
	check(r.t, conn.Receive(&update))
	return conn, update, ended
}

func portOf(listener net.Listener) uint16 { return addressOf(listener.Addr()).Port() }

func TestGatewayServesItsSocketsUntilTheSandboxEnds(t *testing.T) {
	onHost, inside, resolver := listen(t), listen(t), listen(t)
	go serve(onHost, newSlots(1, nil), echo)
	policy := allowing("a.test")
	policy.Network.HostPorts = []uint16{portOf(onHost)}
	r := newRig(t, policy)
	conn, update, ended := r.startWith(
		[]control.Socket{{Kind: control.HostPort, Port: portOf(onHost)}, {Kind: control.DNSStream}},
		must(inside.File()), must(resolver.File()))
	if update.Synced != 1 {
		t.Fatalf("the gateway sent %+v", update)
	}
	has(t, talk(must(net.Dial("tcp", inside.Addr().String())), "ping"), "ping")
	overTCP := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", resolver.Addr().String())
	}}
	has(t, fmt.Sprint(overTCP.LookupHost(t.Context(), "a.test.")), "[198.18.0.1]")
	conn.Close()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestSandboxThatExitsEarlyIsNotAnError(t *testing.T) {
	t.Run("no socket", func(t *testing.T) { check(t, newRig(t, allowing()).run(t.Context())) })
	t.Run("nobody listens", func(t *testing.T) {
		r := newRig(t, allowing())
		listener := must(net.ListenUnix("unix", &net.UnixAddr{Name: r.controlPath}))
		listener.SetUnlinkOnClose(false)
		listener.Close()
		check(t, r.run(t.Context()))
	})
	// reply runs a gateway against an sbx-init that reads the request, sends these bytes and exits.
	reply := func(t *testing.T, data string) error {
		r := newRig(t, allowing())
		listener := must(net.Listen("unix", r.controlPath))
		defer listener.Close()
		go serve(listener, newSlots(1, nil), func(conn *stream.Conn) {
			_ = conn.ReadAhead()
			fmt.Fprint(conn, data)
		})
		return r.run(t.Context())
	}
	t.Run("no reply", func(t *testing.T) { check(t, reply(t, "")) })
	t.Run("half a reply", func(t *testing.T) { check(t, reply(t, "\x00\x00\x00\x09x")) })
	t.Run("request unread", func(t *testing.T) {
		r := newRig(t, allowing())
		listener := must(net.Listen("unix", r.controlPath))
		defer listener.Close()
		go serve(listener, newSlots(1, nil), func(*stream.Conn) {})
		check(t, r.run(t.Context()))
	})
	t.Run("an invalid reply is an error", func(t *testing.T) {
		has(t, fmt.Sprint(reply(t, "\x00\x00\x00\x01\xff")), "cannot get the sandbox's sockets")
	})
}

func TestPortInUseIsAClearError(t *testing.T) {
	policy := allowing()
	policy.Network.Publish = []uint16{portOf(listen(t))}
	_, update, _ := newRig(t, policy).startWith(nil)
	failure := update.Published[0].Failure
	if failure == nil {
		t.Fatalf("the gateway sent %+v", update)
	}
	has(t, failure.Cause+failure.Hint, "is in use on the host", "ss -ltnp")
}

func TestHostSocketIsNotReachedThroughASymlink(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	listener := must(net.Listen("unix", dir+"/s"))
	defer listener.Close()
	go serve(listener, newSlots(1, nil), echo)
	has(t, talk(must(dialSocket(dir+"/s")), "ping"), "ping")
	if err := errors.Join(os.Symlink("s", dir+"/link"), os.Symlink(".", dir+"/up")); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir + "/link", dir + "/up/s"} {
		_, err := dialSocket(path)
		has(t, fmt.Sprint(err), "symbolic links")
	}
}

// The user can stop PID 1. A gateway that waited for it for ever would no longer apply new rules to open connections.
func TestGatewayEndsIfTheSandboxDoesNotReadItsReports(t *testing.T) {
	r := newRig(t, allowing())
	r.reportTimeout = time.Second
	conn, _, ended := r.startWith(nil)
	go func() {
		for conn.Send(control.Event{Sync: 1}) == nil {
			continue
		}
	}()
	select {
	case err := <-ended:
		check(t, err)
	case <-time.After(testTimeout / 2):
		t.Fatal("the gateway is still waiting")
	}
}
