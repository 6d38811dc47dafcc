package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"sbx/internal/gateway/stream"
	"sbx/internal/model/plan"
)

func gitRule(host, set string, push []string, branches ...string) plan.GitRule {
	return plan.GitRule{Rule: plan.Rule{Host: host}, Push: push, Branches: branches, Set: set}
}

var acmeAgents = gitRule("git.test", "", []string{"acme/*"}, "agent/**", "refs/tags/v*")

func underGit(rules plan.Rules, git ...plan.GitRule) plan.Rules {
	rules.Network.Git = git
	return rules.ForAnyRelease()
}

func under(rules plan.Rules, bounds ...plan.NetworkBound) plan.Rules {
	rules.Bounds.Network = bounds
	return rules.ForAnyRelease()
}

func pushOf(refs ...string) (body string) {
	capabilities := "\x00report-status side-band-64k"
	for _, ref := range refs {
		line := strings.Repeat("0", 40) + " " + strings.Repeat("a", 40) + " " + ref + capabilities
		body += fmt.Sprintf("%04x%s", len(line)+4, line)
		capabilities = ""
	}
	return body + "0000PACK"
}

func withOption(option string) string {
	line := strings.Repeat("0", 40) + " " + strings.Repeat("a", 40) + " refs/heads/agent/a\x00push-options"
	return fmt.Sprintf("%04x%s0000%04x%s0000PACK", len(line)+4, line, len(option)+4, option)
}

// serveEcho answers with "got" and the request's body.
func (r *rig) serveEcho() {
	r.serveWeb(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, "got ", string(must(io.ReadAll(request.Body))))
	})
}

// post sends a body of unknown length, which HTTP/1 sends in chunks.
func post(t *testing.T, client *http.Client, url, body string, header ...string) string {
	request := must(http.NewRequest(http.MethodPost, url, struct{ io.Reader }{strings.NewReader(body)}))
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	_, response := roundTrip(t, client, request)
	return response
}

const shop = "https://git.test/acme/shop.git/git-receive-pack"

func TestPushesAreBoundedOnEveryPortAndProtocolVersion(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		allowed := allowing("*.test", "git.test:8443", "git.test:8080")
		r := newRig(t, underGit(allowed, acmeAgents))
		r.serveEcho()
		client := r.client(http2)
		good := pushOf("refs/heads/agent/a/b", "refs/tags/v1") + strings.Repeat("pack", 100_000)
		var refused [][]string
		for _, host := range []string{
			"https://git.test", "http://git.test", "https://git.test:8443", "http://git.test:8080",
		} {
			url := host + "/acme/shop/git-receive-pack"
			for range maxHeldBodies + 1 {
				if got := post(t, client, url, good); got != "got "+good {
					t.Fatalf("%s: %.200s", url, got)
				}
			}
			refused = append(refused, []string{url, pushOf("refs/heads/main") + good},
				[]string{host + "/evil/shop/git-receive-pack", good})
		}
		refused = append(refused, [][]string{
			{shop, pushOf("refs/heads/agent")},
			{shop, pushOf("refs/tags/agent/a")},
			{shop, pushOf("refs/heads/refs/tags/v1")},
			{shop, pushOf("refs/heads/agent/a", "refs/heads/main")},
			{shop, "0000" + good},
			{shop, withOption("merge_request. auto_merge")},
			{shop, good, "Content-Encoding", "gzip"},
			{shop, good, "Content_Encoding", "gzip"},
			{"https://git.test/evil/shop", good, "Content-Type", "application/x-git-receive-pack-request"},
			{"https://git.test/evil/shop.git/info/lfs/objects/batch", `{"operation":"upload"}`},
		}...)
		before := len(locked(r, &r.requests))
		for _, c := range refused {
			has(t, post(t, client, c[0], c[1], c[2:]...), "sbx: ", "git git.test")
		}
		count(t, "requests", locked(r, &r.requests), before)
		const download = `{"operation":"download"}`
		has(t, post(t, client, "https://git.test/evil/shop.git/info/lfs/objects/batch", download), "got "+download)
		has(t, post(t, client, shop, "0000"), "got 0000")
		has(t, post(t, client, shop, withOption("merge_request.title=Fix auto_merge")), "got ")

		r.setRules(allowed) // the control
		for _, c := range refused {
			has(t, post(t, client, c[0], c[1], c[2:]...), "got ")
		}
	})
}

func TestEverySetOfGitRulesMustAgree(t *testing.T) {
	own := underGit(allowing("git.test"),
		gitRule("git.test", "project", []string{"acme/*"}, "agent/*"),
		gitRule("git.test", "project", []string{"acme/shop", "me/*"}),
		gitRule("*.test", "preset", []string{"**"}, "agent/*", "main", "next"))
	r := newRig(t, under(own,
		plan.NetworkBound{Name: "all", Git: []plan.GitRule{gitRule("git.test", "", []string{"acme/*", "evil/*"})}},
		plan.NetworkBound{Name: "some", Git: []plan.GitRule{gitRule("git.test", "", []string{"**"}, "agent/*", "m*")}}))
	r.serveEcho()
	for push, want := range map[string]string{
		"acme/blog agent/a": "got", "acme/shop main": "got",
		"acme/blog main": `branches = ["agent/*"]`, "acme/shop master": "git *.test",
		"evil/shop agent/a": `push = ["acme/*" "acme/shop" "me/*"]`,
		"me/shop agent/a":   `ceiling "all"`, "acme/shop next": `ceiling "some"`,
	} {
		repository, branch, _ := strings.Cut(push, " ")
		url := "https://git.test/" + repository + "/git-receive-pack"
		has(t, push+": "+post(t, r.client(true), url, pushOf("refs/heads/"+branch)), want)
	}
}

var readOnly = plan.NetworkBound{
	Name: "staff", Git: []plan.GitRule{acmeAgents},
	HTTP: []plan.HTTPRule{{Rule: plan.Rule{Host: "api.test"}, Methods: []string{"GET"}}},
}

func TestACeilingsHTTPRulesIntersectWithTheProjects(t *testing.T) {
	override := plan.Key{Value: []byte("DELETE"), Secret: plan.Secret{
		Name: "X", Hosts: []string{"api.test"}, Header: "X-HTTP-Method-Override",
	}}
	own := allowing("api.test:8443")
	own.Network.HTTP = []plan.HTTPRule{{Rule: plan.Rule{Host: "api.test"}, Paths: []string{"/mine"}}}
	r := newRig(t, under(own, readOnly), override)
	r.serveWeb(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, "overrides: ", len(request.Header["X-Http-Method-Override"]))
	})
	client := r.client(true)
	has(t, fetch(client, "GET", "https://api.test/mine", "X-HTTP-Method-Override", "PUT"), "200 overrides: 0")
	has(t, fetch(client, "GET", "https://api.test/other"), "403")
	has(t, fetch(client, "PUT", "https://api.test/mine"), "403", `ceiling "staff"`)
	has(t, fetch(client, "PUT", "https://api.test:8443/mine"), "403", `ceiling "staff"`)
	lacks(t, fetch(client, "GET", "https://git.test"), "200") // a ceiling allows nothing

	r.authority = nil
	has(t, fetch(r.client(true), "GET", "https://api.test:8443/mine"), "access denied")
	r.setRules(own)
	has(t, fetch(client, "PUT", "https://api.test/mine"), "200 overrides: 1")
}

const sshGreeting = "SSH-2.0-OpenSSH\r\n"

// detours are the connections that could reach git.test unread.
var detours = map[string]string{
	"git.test:22": sshGreeting, "git.test:2222": sshGreeting, "git.test:443": sshGreeting,
	"ssh.git.test:443": sshGreeting, "git.test:9418": "0020git-receive-pack /evil/shop\x00\n",
	"203.0.113.1:22": sshGreeting, "203.0.113.1:443": sshGreeting, "alias.test:2222": sshGreeting,
}

func newDetourRig(t *testing.T) (*rig, plan.Rules) {
	allowed := allowing("*.test", "*.test:22", "*.test:2222", "*.test:9418", "203.0.113.0/24:22", "203.0.113.0/24:443")
	r := newRig(t, allowed)
	for _, port := range []uint16{22, 2222, 443, 9418} {
		r.serveTCP(port, func(conn *stream.Conn) {
			line := make([]byte, 1)
			_, _ = conn.Read(line)
			fmt.Fprintln(conn, "greetings")
			_, _ = io.Copy(io.Discard, conn)
		})
	}
	return r, allowed
}

func TestNothingReachesAGuardedHostUnread(t *testing.T) {
	r, allowed := newDetourRig(t)
	var open []io.Reader
	for address, greeting := range detours {
		conn := r.connect(address)
		has(t, exchangeLine(conn, greeting), "greetings") // the control
		open = append(open, conn)
	}
	r.setRules(under(allowed, readOnly))
	r.conns.abortDenied(r.rules.current)
	for _, conn := range open {
		_, err := io.ReadAll(conn)
		has(t, fmt.Sprint(err), "reset")
	}
	for address, greeting := range detours {
		got := talk(r.connect(address), greeting)
		has(t, address+got, "sbx: ")
		lacks(t, address+got, "greetings")
	}
	has(t, talk(r.connect("203.0.113.2:22"), sshGreeting), "greetings")
	r.resolveTo("other.test", "203.0.113.2")
	has(t, talk(r.connect("other.test:22"), sshGreeting), "greetings")
	lacks(t, r.logText(), "suggest")
}

func TestATrialReportsAndRefusesNothing(t *testing.T) {
	trial := readOnly
	trial.ReportOnly = true
	reported := func(r *rig, what string) {
		t.Helper()
		lines := strings.Split(strings.TrimSpace(r.logText()), "\n")
		has(t, what+lines[len(lines)-1], "would_refuse", "staff")
	}
	for address, greeting := range detours {
		r, allowed := newDetourRig(t)
		r.setRules(under(allowed, trial))
		has(t, talk(r.connect(address), greeting), "greetings")
		reported(r, address)
	}
	for _, c := range [][]string{
		{shop, pushOf("refs/heads/main")},
		{shop, "not a push"},
		{shop, "", "Content-Encoding", "gzip"},
		{"https://git.test/evil/shop/git-receive-pack", "0000"},
		{"https://api.test", "upload"},
	} {
		r := newRig(t, under(allowing("*.test"), trial))
		r.serveEcho()
		has(t, post(t, r.client(true), shop, pushOf("refs/heads/agent/a")), "got ")
		lacks(t, r.logText(), "would_refuse")
		has(t, post(t, r.client(true), c[0], c[1], c[2:]...), "got "+c[1])
		reported(r, c[0])
	}
}

func TestAGatewayThatKnowsNoSuchRulesLosesTheirHosts(t *testing.T) {
	key := exclusiveKey()
	key.Hosts = []string{"key.test"}
	written := under(underGit(withKeys(allowing("*.test"), key), gitRule("own.test", "", nil)), readOnly)
	r := newRig(t, written)
	r.serveWeb(nil)
	hosts := []string{"key.test", "own.test", "git.test", "api.test"}
	for _, host := range hosts {
		has(t, r.get("http://"+host), "200")
	}
	// This is what such a gateway decodes.
	older := allowing("*.test")
	for _, b := range written.Bounds.Network {
		older.Bounds.Network = append(older.Bounds.Network, plan.NetworkBound{Name: b.Name, Deny: b.Deny})
	}
	r.setRules(older)
	for _, host := range hosts {
		has(t, r.get("http://"+host), "403", "restart the sandbox")
	}
	has(t, r.get("http://other.test"), "200")
}

func TestAPushThatWaitsCountsAsARequest(t *testing.T) {
	r := newRig(t, underGit(allowing("git.test"), acmeAgents))
	r.serveEcho()
	fmt.Fprint(r.connect("git.test:80"),
		"POST /acme/shop/git-receive-pack HTTP/1.1\r\nHost: git.test\r\nContent-Length: 9\r\n\r\n")
	eventually(t, "the push to be held", func() bool { return len(r.heldBodies) == 1 })
	if used := len(r.requestSlots.used); used != 1 {
		t.Errorf("%d requests are in progress", used)
	}
}

func TestARepositoryCannotHaveANameLookedUp(t *testing.T) {
	ofRepository := func(host string) plan.GitRule {
		rule := gitRule(host, "repository", nil)
		rule.Origin.File = "/src/shop/" + plan.RepoFile
		return rule
	}
	allowed := allowing("git.test", "203.0.113.0/24:22")
	r := newRig(t, underGit(allowed, ofRepository("stolen-data.test"), ofRepository("git.test")))
	has(t, talk(r.connect("203.0.113.1:22"), sshGreeting), "git git.test")
	lacks(t, fmt.Sprint(locked(r, &r.lookups)), "stolen-data")
	r.setRules(underGit(allowed, gitRule("own.test", "project", nil)))
	has(t, talk(r.connect("203.0.113.1:22"), sshGreeting), "git own.test")
}

// The ssh server of Gitea skips the lines before a client's greeting, and any server accepts one in parts.
func TestSSHToAnAliasIsKnownByTheServersGreeting(t *testing.T) {
	allowed := allowing("*.test:2222")
	r := newRig(t, allowed)
	r.serveTCP(2222, func(conn *stream.Conn) {
		_ = conn.ReadAhead()
		fmt.Fprint(conn, sshGreeting)
		_, _ = io.Copy(io.Discard, conn)
	})
	r.resolveTo("other.test", "203.0.113.2")
	for _, first := range []string{"S", "hello\r\n" + sshGreeting, "SSH-1.99-old\r\n"} {
		r.setRules(allowed)
		has(t, talk(r.connect("alias.test:2222"), first), sshGreeting)
		r.setRules(underGit(allowed, acmeAgents))
		lacks(t, talk(r.connect("alias.test:2222"), first), sshGreeting)
		has(t, talk(r.connect("other.test:2222"), first), sshGreeting)
	}
	has(t, r.logText(), "ssh is not allowed")
}

func TestATrialPassesWhatUnopenedTLSWould(t *testing.T) {
	trial := readOnly
	trial.ReportOnly = true
	allowed := allowing("*.test", "api.test:8443")
	for _, request := range [][]string{
		{"GET", "https://api.test", "Host", "other.test"},
		{"GET", "https://api.test", "Host", "api.test:1"},
		{"PUT", "https://api.test:8443"},
	} {
		r := newRig(t, under(allowed, trial))
		r.serveWeb(nil)
		has(t, fetch(r.client(true), "GET", "https://api.test:8443"), "200")
		lacks(t, r.logText(), "would_refuse")
		has(t, fetch(r.client(true), request[0], request[1], request[2:]...), "200 hello")
		has(t, r.logText(), `"would_refuse":"staff"`)
		has(t, r.get("http://api.test", "Host", "other.test"), "403") // as without a trial
		r.setRules(under(allowed, readOnly))
		has(t, fetch(r.client(true), request[0], request[1], request[2:]...), "403")
	}

	// This client does not say that it speaks HTTP.
	r := newRig(t, under(allowed, trial))
	r.serveWeb(nil)
	conn := r.connectTLS("api.test:8443", "api.test")
	check(t, conn.Handshake())
	if chain := conn.ConnectionState().VerifiedChains[0]; !bytes.Equal(chain[1].Raw, r.serverAuthority.Certificate) {
		t.Error("the TLS was opened")
	}
	has(t, r.logText(), `"would_refuse":"staff"`)
}
