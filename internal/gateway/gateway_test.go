package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"sbx/internal/credential"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// startWith plays sbx-init's part, and returns the gateway's first order and the result of its run.
func (r *rig) startWith(sockets []control.Socket, files ...*os.File) (*wire.Conn, control.Order, <-chan error) {
	listener := must(net.ListenUnix("unix", &net.UnixAddr{Name: r.control}))
	defer listener.Close()
	ended := make(chan error, 1)
	go func() { ended <- r.run(r.t.Context()) }()
	conn := &wire.Conn{UnixConn: must(listener.AcceptUnix())}
	r.t.Cleanup(func() { conn.Close() })
	var order control.Order
	if err := errors.Join(conn.Receive(new(control.Request)), conn.Send(control.Event{Sockets: sockets}, files...), conn.Receive(&order)); err != nil {
		r.t.Fatal(err)
	}
	return conn, order, ended
}

func portOf(listener net.Listener) uint16 { return addressOf(listener.Addr()).Port() }

func TestGatewayServesItsSocketsUntilTheSandboxEnds(t *testing.T) {
	onHost, inside, resolver := listen(t), listen(t), listen(t)
	go serve(onHost, 1, echo)
	policy := allowing("a.test")
	policy.Network.HostPorts = []uint16{portOf(onHost)}
	r := newRig(t, policy)
	conn, order, ended := r.startWith(
		[]control.Socket{{Kind: control.HostPort, Port: portOf(onHost)}, {Kind: control.DNSStream}},
		must(inside.File()), must(resolver.File()))
	if !order.Serving {
		t.Fatalf("the gateway said %+v", order)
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

func TestPortInUseIsAClearError(t *testing.T) {
	policy := allowing()
	policy.Network.Publish = []uint16{portOf(listen(t))}
	_, order, ended := newRig(t, policy).startWith(nil)
	if order.Failure == nil || <-ended == nil {
		t.Fatalf("the gateway said %+v", order)
	}
	has(t, order.Failure.Cause+order.Failure.Hint, "is in use on the host", "ss -ltnp")
}

func TestHostSocketIsNotReachedThroughASymlink(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	listener := must(net.Listen("unix", dir+"/s"))
	defer listener.Close()
	go serve(listener, 1, echo)
	has(t, talk(must(dialSocket(dir+"/s")), "ping"), "ping")
	if err := errors.Join(os.Symlink("s", dir+"/link"), os.Symlink(".", dir+"/up")); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir + "/link", dir + "/up/s"} {
		_, err := dialSocket(path)
		has(t, fmt.Sprint(err), "symbolic links")
	}
}

func TestKeysComeFromOrdersOrCredentials(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/k0", []byte("from a file"), 0o600); err != nil {
		t.Fatal(err)
	}
	input := must(wire.Marshal(plan.Gateway{Keys: []plan.Key{{Credential: "k0", Secret: plan.Secret{Name: "A"}}, {Value: []byte("given")}}}))
	orders := must(readOrders(bytes.NewReader(input), credential.Folder(dir)))
	has(t, fmt.Sprintf("%s, %s", orders.Keys[0].Value, orders.Keys[1].Value), "from a file, given")
	_, err := readOrders(bytes.NewReader(input), credential.Folder(t.TempDir()))
	has(t, fmt.Sprint(err), "cannot read the secret A")
}
