package gateway

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"sbx/internal/gateway/stream"
	"sbx/internal/model/plan"
)

func TestAllowedHostIsReachedAndAnotherIsNotLookedUp(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	r.serveWeb(nil)
	has(t, r.get("http://b.test/"), "403", "sbxctl allow PROJECT b.test")
	has(t, r.get("https://b.test/"), "access denied")
	has(t, r.get("http://a.test:8080/"), "403", "sbxctl allow PROJECT a.test:8080")
	count(t, "lookups", locked(r, &r.lookups), 0)
	has(t, r.get("http://A.test./"), "200 hello")
	has(t, r.get("https://a.test/"), "200 hello from a.test")
	has(t, r.logText(),
		`"kind":"tls","decision":"allow","host":"a.test","port":443,"rule":"allow a.test","origin":"p.hcl:1"`)
}

func TestTLSNameMustBeTheOneLookedUp(t *testing.T) {
	r := newRig(t, allowing("a.test", "b.test", "a.test:8443"))
	r.serveWeb(nil)
	for _, c := range [][2]string{{"a.test:443", "b.test"}, {"a.test:443", ""}, {"a.test:8443", "b.test"}} {
		has(t, fmt.Sprint(r.connectTLS(c[0], c[1]).Handshake()), "access denied")
	}
	for _, address := range []string{"a.test:443", "a.test:8443"} {
		has(t, fmt.Sprint(r.connectTLS(address, "a.test").Handshake()), "<nil>")
	}
}

// fragmenter puts each byte of the first TLS record into its own record.
type fragmenter struct {
	net.Conn
	done bool
}

func (s *fragmenter) Write(p []byte) (int, error) {
	if s.done {
		return s.Conn.Write(p)
	}
	s.done = true
	for _, b := range p[5:] {
		if _, err := s.Conn.Write([]byte{p[0], p[1], p[2], 0, 1, b}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func TestHelloSplitOverRecordsIsRead(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	r.serveWeb(nil)
	for name, want := range map[string]string{"a.test": "<nil>", "b.test": "access denied"} {
		config := &tls.Config{ServerName: name, RootCAs: r.clientRoots}
		conn := tls.Client(&fragmenter{Conn: r.connect("a.test:443")}, config)
		has(t, fmt.Sprint(conn.Handshake()), want)
	}
}

func TestPort443TakesOnlyWhatCanBeChecked(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	r.serveTCP(443, echo)
	has(t, talk(r.connect("a.test:443"), "SSH-2.0-test\r\n"), "SSH-2.0-test")
	lacks(t, talk(r.connect("a.test:443"), "anything\n"), "anything")
	lacks(t, talk(r.connect("a.test:443"), "SSH-2.0-x / HTTP/1.1\r\nHost: b.test\r\n\r\n"), "SSH-2.0")
	count(t, "connections", locked(r, &r.dialled), 1)
}

func TestAllowedAddressDoesNotBypassTheRulesOfAName(t *testing.T) {
	policy := allowing("203.0.113.1")
	policy.Network.Deny = rules("denied.test")
	policy.Network.HTTP = []plan.HTTPRule{{Rule: plan.Rule{Host: "narrow.test"}, Methods: []string{"HEAD"}}}
	r := newRig(t, policy)
	r.serveWeb(nil)
	has(t, r.get("http://203.0.113.1/", "Host", "other.test"), "200")
	has(t, r.get("http://203.0.113.2/"), "403", "203.0.113.2:80")
	for _, name := range []string{"denied.test", "narrow.test"} {
		has(t, r.get("http://203.0.113.1/", "Host", name), "403")
		has(t, fmt.Sprint(r.connectTLS("203.0.113.1:443", name).Handshake()), "access denied")
	}
}

func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	r := newRig(t, allowing("*.test"))
	r.serveWeb(nil)
	for name, addr := range map[string]string{
		"lo.test": "127.0.0.1", "own.test": "198.51.100.1", "nat.test": "64:ff9b::c633:6401",
	} {
		r.resolveTo(name, addr)
		has(t, r.get("http://"+name), "403", "resolves to "+addr)
		has(t, r.get("https://"+name), "access denied")
	}
	r.resolveTo("mixed.test", "10.0.0.1", "203.0.113.9")
	has(t, r.get("https://mixed.test"), "200")
	if got := fmt.Sprint(locked(r, &r.dialled)); got != "[203.0.113.9]" {
		t.Errorf("dialled %s", got)
	}
}

func TestUnreachableServerIsExplained(t *testing.T) {
	r := newRig(t, allowing("*.test"))
	r.resolveTo("gone.test")
	has(t, r.get("http://gone.test"), "502", "no such host")
	has(t, r.get("http://down.test"), "502", "connection refused")
	lacks(t, r.get("https://down.test"), "200")
	has(t, r.logText(), `"error":"connection refused"`)
}

func TestServerMaySpeakFirstAndAnswerAfterAHalfClose(t *testing.T) {
	r := newRig(t, allowing("a.test:25"))
	r.serveTCP(25, func(conn *stream.Conn) {
		fmt.Fprintln(conn, "220 ready")
		fmt.Fprint(conn, "got ", len(must(io.ReadAll(conn))))
	})
	conn := r.connect("a.test:25")
	banner := make([]byte, len("220 ready\n"))
	must(io.ReadFull(conn, banner))
	has(t, talk(conn, "12345"), "got 5")
}

func TestLargeStreamArrivesIntact(t *testing.T) {
	r := newRig(t, allowing("a.test:7"))
	r.serveTCP(7, echo)
	data := make([]byte, 8<<20)
	must(rand.Read(data[1:]))
	if got := talk(r.connect("a.test:7"), string(data)); !bytes.Equal([]byte(got), data) {
		t.Errorf("%d bytes came back changed, as %d", len(data), len(got))
	}
}

func TestResetIsNotPassedOnAsACleanEnd(t *testing.T) {
	r := newRig(t, allowing("a.test:7"))
	r.serveTCP(7, func(conn *stream.Conn) {
		_ = conn.ReadAhead()
		conn.Abort()
	})
	has(t, exchangeLine(r.connect("a.test:7"), "x"), "reset")
}

func TestOversizedHeaderOrClientHelloIsRefused(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	has(t, talk(r.connect("a.test:80"), "GET / HTTP/1.1\r\nX: "+strings.Repeat("x", 1<<20)), "431")
	has(t, talk(r.connect("a.test:80"), "GET / HTTP/1.1\r\n"+strings.Repeat("X: x\r\n", 1000)), "431")
	hello := "\x16\x03\x01\x00\x04\x01\x00\xff\xff" + strings.Repeat("\x16\x03\x01\x00\x01x", 1<<15)
	has(t, talk(r.connect("a.test:443"), hello), tlsAccessDenied)
	count(t, "connections", locked(r, &r.dialled), 0)
}

func TestRulesAreFollowedAtOnceAndFailClosed(t *testing.T) {
	r := newRig(t, allowing())
	r.serveWeb(nil)
	has(t, r.get("http://a.test"), "403")
	r.setRules(allowing("a.test"))
	has(t, r.get("http://a.test"), "200")
	r.replaceRules([]byte("damaged"))
	has(t, r.get("http://a.test"), "403", "the rules cannot be read")
	r.setRules(allowing("a.test", "not a host"))
	has(t, r.get("http://a.test"), "403", "the rules cannot be read")
}

func TestTighterRulesResetOpenConnections(t *testing.T) {
	policy := allowing("*.test:7")
	r := newRig(t, policy)
	r.serveTCP(7, echo)
	r.resolveTo("byaddress.test", "203.0.113.66")
	kept, byName, byAddress := r.connect("kept.test:7"), r.connect("byname.test:7"), r.connect("byaddress.test:7")
	for _, conn := range []net.Conn{kept, byName, byAddress} {
		has(t, exchangeLine(conn, "before"), "before")
	}
	policy.Bounds.Network = []plan.NetworkBound{{Name: "all", Deny: rules("byname.test", "203.0.113.66")}}
	r.setRules(policy)
	r.conns.abortDenied(r.rules.current)
	has(t, exchangeLine(kept, "after"), "after")
	lacks(t, exchangeLine(byName, "after")+exchangeLine(byAddress, "after"), "after")
}

func TestACeilingsHostPortsHoldForEveryAddressOfTheHost(t *testing.T) {
	policy := allowing("*.test:7", "0.0.0.0/0:7", "[::/0]:7")
	r := newRig(t, policy)
	r.serveTCP(7, echo)
	targets := []string{"198.51.100.1:7"}
	for i, addr := range []string{
		"127.0.0.2", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::", "198.51.100.1", "64:ff9b::198.51.100.1",
	} {
		name := string(rune('a'+i)) + ".test"
		r.resolveTo(name, addr)
		targets = append(targets, name+":7")
	}
	setCeiling := func(b plan.NetworkBound) {
		b.Name = "all"
		b.PortsLimited = true
		policy.Bounds.Network = []plan.NetworkBound{b}
		r.setRules(policy)
		r.conns.abortDenied(r.rules.current)
	}
	for _, to := range targets {
		setCeiling(plan.NetworkBound{ReportOnly: true})
		has(t, exchangeLine(r.connect(to), "reported"), "reported")
		setCeiling(plan.NetworkBound{HostPorts: []uint16{7}})
		open := r.connect(to)
		has(t, exchangeLine(open, "before"), "before")
		setCeiling(plan.NetworkBound{HostPorts: []uint16{8}})
		lacks(t, exchangeLine(open, "after")+exchangeLine(r.connect(to), "after"), "after")
	}
	has(t, exchangeLine(r.connect("203.0.113.7:7"), "elsewhere"), "elsewhere")
}
