//go:build system

package network_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/record"
	"sbx/tests/bed"
)

// curl fails on an HTTP error, shows why, and has a timeout.
const curl = "curl -sS --fail-with-body --max-time 30 "

// list formats an HCL list.
func list(items ...string) string {
	text, _ := json.Marshal(append([]string{}, items...))
	return string(text)
}

func allow(hosts ...string) string { return "network { allow = " + list(hosts...) + " }\n" }

// keyFor returns the block for a secret named KEY that is injected for the hosts.
func keyFor(hosts ...string) string {
	return fmt.Sprintf("secret \"KEY\" {\n hosts = %s\n header = \"X-Api-Key\"\n}\n", list(hosts...))
}

func logOf(t *testing.T, p *bed.Project, flags ...string) []record.Entry {
	t.Helper()
	out := p.User.Sbxctl(slices.Concat([]string{"log", "--json"}, flags, []string{p.Name})...).OK().Stdout
	entries, _ := record.ParseLog([]byte(out))
	if len(entries) != strings.Count(out, "\n") {
		t.Fatalf("not one object a line:\n%s", out)
	}
	return entries
}

// in runs a script in a running sandbox.
func in(u *bed.User, id, script string) bed.Result {
	return u.Sbxctl("exec", id, "bash", "-ec", script)
}

func serveEach(listener net.Listener, handle func(net.Conn)) {
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

// echo avoids splice and large buffers, since a test opens a thousand connections to it.
func echo(conn net.Conn) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 512))
}

func greet(conn net.Conn) { fmt.Fprintln(conn, "greetings") }

// listenOnHost listens in the box itself, on a TCP address or, if the address has no colon, a Unix socket.
func listenOnHost(t *testing.T, address string) net.Listener {
	network := "unix"
	if strings.Contains(address, ":") {
		network = "tcp"
	}
	listener, err := net.Listen(network, address)
	bed.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}
