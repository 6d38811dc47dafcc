package verdict

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"

	"sbx/internal/model/plan"
)

func rules(hosts ...string) []plan.Rule {
	list := make([]plan.Rule, len(hosts))
	for i, host := range hosts {
		list[i].Host = host
	}
	return list
}

func compile(t testing.TB, network plan.Network, bounds ...plan.NetworkBound) *Policy {
	t.Helper()
	if network.Mode == "" {
		network.Mode = plan.ModeAllowlist
	}
	policy, err := Compile(plan.Rules{Network: network, Bounds: plan.Bounds{Network: bounds}})
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func target(address string) Target {
	host, service, _ := net.SplitHostPort(address)
	port, _ := net.LookupPort("tcp", service)
	t, _ := ParseTarget(host, uint16(port))
	return t
}

// expect compares a verdict's Decision, Suggest, WouldRefuse and Quiet.
func expect(t *testing.T, subject string, v Verdict, want string) {
	t.Helper()
	got := strings.Fields(v.Decision + " " + v.Suggest + " " + v.WouldRefuse.Ceiling)
	if v.Quiet {
		got = append(got, "quiet")
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%s: %+v, want %q", subject, v, want)
	}
}

func TestConnect(t *testing.T) {
	policy := compile(t, plan.Network{
		Allow: rules("a.test", "*.wild.test", "git.test:22", "10.0.0.0/8:5432", "[::/0]:443", "both.test"),
		Deny:  rules("bad.wild.test", "10.9.0.0/16", "a.test:80"),
		Quiet: rules("noise.test", "both.test"),
	})
	for address, want := range map[string]string{
		"a.test:443": "allow", "a.test:80": "deny",
		"a.test:22": "deny a.test:22", "x.a.test:443": "deny x.a.test",
		"x.y.wild.test:80": "allow", "wild.test:80": "deny wild.test",
		"notwild.test:80": "deny notwild.test", "bad.wild.test:443": "deny",
		"git.test:22": "allow", "git.test:443": "deny git.test",
		"10.1.2.3:5432": "allow", "10.1.2.3:443": "deny 10.1.2.3:443",
		"10.9.0.1:5432": "deny", "[::ffff:10.9.0.1]:5432": "deny",
		"[2001:db8::1]:443": "allow", "[64:ff9b::a09:1]:443": "deny",
		"noise.test:443": "deny quiet", "both.test:443": "allow",
	} {
		expect(t, address, policy.Connect(target(address)), want)
	}
	for name, want := range map[string]string{
		"a.test": "allow", "git.test": "allow",
		"b.test": "deny b.test", "bad.wild.test": "deny", "noise.test": "deny quiet",
	} {
		expect(t, name, policy.Lookup(name), want)
	}
}

func TestStarMatchesOnlyNames(t *testing.T) {
	policy := compile(t, plan.Network{Allow: rules("*")})
	expect(t, "a name", policy.Connect(target("a.test:443")), "allow")
	expect(t, "an address", policy.Connect(target("203.0.113.1:443")), "deny 203.0.113.1:443")
}

func TestOtherModesAllowNothing(t *testing.T) {
	policy := compile(t, plan.Network{Mode: plan.ModeNone, Allow: rules("*"), Ask: true})
	expect(t, "none", policy.Lookup("a.test"), "deny")
}

func TestEveryCeilingMustAgree(t *testing.T) {
	policy := compile(t,
		plan.Network{Allow: rules("*.corp.test", "a.test", "10.0.0.0/8"), Quiet: rules("noise.example"), Ask: true},
		plan.NetworkBound{Name: "one", Limited: true, Allow: rules("*.corp.test", "*.example", "ssh.test:22")},
		plan.NetworkBound{Name: "two", Deny: rules("hr.corp.test", "no.example", "203.0.113.66")},
		plan.NetworkBound{Name: "trial", Deny: rules("old.corp.test"), ReportOnly: true})
	for name, want := range map[string]string{
		"x.corp.test": "allow", "hr.corp.test": "deny", "old.corp.test": "allow trial", "a.test": "deny",
		"new.example": "ask new.example", "no.example": "deny",
		"noise.example": "deny quiet", "ssh.test": "ask ssh.test:22",
	} {
		expect(t, name, policy.Lookup(name), want)
	}
	for addr, want := range map[string]string{"203.0.113.1": "allow", "203.0.113.66": "deny", "10.0.0.1": "deny"} {
		expect(t, addr, policy.Address(target("x.corp.test:443"), netip.MustParseAddr(addr), false), want)
	}
}

func TestNameMayResolveToPublicOrAllowedAddressesOnly(t *testing.T) {
	policy := compile(t, plan.Network{
		Allow: rules("a.test", "10.1.0.0/16:443", "10.2.0.0/16:22", "198.51.100.2"),
		Deny:  rules("203.0.113.66"),
	})
	for want, addrs := range map[string]string{
		"allow": "203.0.113.1 192.0.2.1 2001:db8::1 64:ff9b::cb00:7101 10.1.0.1 ::ffff:10.1.0.1",
		"deny": `127.0.0.1 127.9.9.9 ::1 0.0.0.0 :: 0.1.2.3 169.254.169.254 fe80::1%eth0
			224.0.0.1 ff02::1 255.255.255.255 ::ffff:127.0.0.1
			64:ff9b::7f00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 ::7f00:1 fec0::1
			168.63.129.16 100.100.100.200 fd00:ec2::254 203.0.113.66 64:ff9b::cb00:7142`,
		"suggest": "10.2.0.1 172.16.0.1 192.168.0.1 100.64.0.1 198.18.0.1 fd00::1 64:ff9b::a00:1",
	} {
		for addr := range strings.FieldsSeq(addrs) {
			expect(t, addr, policy.Address(target("a.test:443"), netip.MustParseAddr(addr), false),
				strings.Replace(want, "suggest", "deny "+net.JoinHostPort(addr, "443"), 1))
		}
	}
	expect(t, "local", policy.Address(target("a.test:443"), netip.MustParseAddr("198.51.100.1"), true), "deny")
	expect(t, "allowed", policy.Address(target("a.test:443"), netip.MustParseAddr("198.51.100.2"), true), "allow")
}

func withHTTPRules(t testing.TB) *Policy {
	return compile(t, plan.Network{Allow: rules("*"), HTTP: []plan.HTTPRule{
		{Rule: plan.Rule{Host: "a.test"}, Methods: []string{"GET"}, Paths: []string{"/repos/acme/**", "/one/*/x"}},
		{Rule: plan.Rule{Host: "a.test"}, Methods: []string{"post"}, Paths: []string{"/projects/acme%2Frepo/issues"}},
	}})
}

func TestRequest(t *testing.T) {
	policy := withHTTPRules(t)
	for want, requests := range map[string][]string{
		"allow": {
			"GET /repos/acme/x", "GET /repos/acme/", "GET /repos/%61cme/a%20b/.github", "GET /repos/acme/a%2Fb",
			"GET /one/caf%C3%A9/x", "POST /projects/acme%2frepo/issues",
		},
		"deny": {
			"POST /repos/acme/x", "get /repos/acme/x", "GET /projects/acme%2Frepo/issues",
			"GET /repos/acmex", "GET /REPOS/acme/x", "GET /repos/acme/../b",
			"GET /repos/acme/%2e%2E/b", "GET /repos/acme/..%2fb", "GET /repos/acme/%252e%252e/b",
			"GET /repos/acme/..;/b", "GET /repos/acme/..%5cb", "GET /repos/acme/%c0%ae%c0%ae/b",
			"GET /repos/acme/..%20/b", "GET /repos/acme/..%00/b", "GET //repos/acme/x",
			"GET /repos/acme//x", "GET /repos%2Facme/x", "GET /one/a%2Fb/x",
			"GET /one/./x", "GET /one/a%3F/x", "GET *",
			"GET /repos/acme/%zz",
			"GET /repos/acme/" + strings.Repeat("x", maxPath),
		},
	} {
		for _, request := range requests {
			method, path, _ := strings.Cut(request, " ")
			expect(t, fmt.Sprintf("%.60s", request), policy.Request(target("a.test:443"), method, path), want)
		}
	}
}

// However often a server decodes and cleans an allowed path, it stays under the rule's prefix.
func FuzzRequest(f *testing.F) {
	f.Add("/repos/acme/a%2Fb/c")
	f.Add("/repos/acme/%2e%2e/b")
	policy := withHTTPRules(f)
	f.Fuzz(func(t *testing.T, escaped string) {
		if !policy.Request(target("a.test:443"), "GET", escaped).Allowed() {
			return
		}
		seen := escaped
		for range 3 {
			seen, _ = url.PathUnescape(seen)
			clean := path.Clean(strings.ReplaceAll(seen, `\`, "/"))
			if !plan.Under(clean, "/repos/acme") && !plan.Under(clean, "/one") {
				t.Fatalf("%q was allowed, and can mean %q", escaped, clean)
			}
		}
	})
}
