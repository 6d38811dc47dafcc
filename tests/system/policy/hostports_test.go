//go:build system

package policy_test

import (
	"fmt"
	"net"
	"strconv"
	"testing"

	"sbx/tests/bed"
)

// greeter starts a server outside any sandbox that sends one line to each client.
func greeter(t *testing.T, network, address string) net.Listener {
	listener, err := net.Listen(network, address)
	bed.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprintln(conn, "greetings")
			conn.Close()
		}
	}()
	return listener
}

// hostPort starts a greeter on all of the test machine's addresses, and returns its port.
func hostPort(t *testing.T) string {
	address, _ := greeter(t, "tcp", ":0").Addr().(*net.TCPAddr)
	return strconv.Itoa(address.Port)
}

func greets(address string) string { return "socat -u " + address + " - | grep greetings" }

func TestAllowCannotBypassTheCeilingOnHostPorts(t *testing.T) {
	t.Parallel()
	bed.Resolve(t, "127.0.0.1", "loopback.example")
	bed.Resolve(t, bed.OwnAddress, "own.example")
	listed := hostPort(t)
	other := hostPort(t)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "")
		try := func(host, address, port string) bed.Result {
			target := host + ":" + port
			return p.With("--allow", target, "--allow", address+":"+port).Sh(greets("TCP:" + target))
		}
		routes := []struct{ host, address string }{
			{"loopback.example", "126.0.0.0/7"},
			{"own.example", bed.OwnAddress},
			{bed.OwnAddress, bed.OwnAddress},
		}
		for _, route := range routes {
			try(route.host, route.address, other).OK() // the control
		}
		file := ceiling(t, u, "network { host_ports = ["+listed+"] }")
		for _, route := range routes {
			try(route.host, route.address, listed).OK()
			try(route.host, route.address, other).Fails()
			u.Sbxctl("log", "--denied", "demo").OK().Has(`ceiling "corp": host_ports`)
		}
		try("loopback.example", "127.0.0.1", listed).OK()
		try("loopback.example", "127.0.0.1", other).Exits(refused).Has("above the ceiling", file+":3", "hint:")
		p.Detach("sleep", "infinity")
		u.Sbxctl("allow", "--once", "demo", "127.0.0.1:"+other).Exits(1).Has("above the ceiling")
	})
}
