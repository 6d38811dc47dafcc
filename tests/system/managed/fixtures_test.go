//go:build system

package managed_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// curl shows an HTTP error's page, and has a timeout.
const curl = "curl -sS --fail-with-body --max-time 30 "

// company is a managed secret for one user, and the server that it is for.
type company struct {
	t          *testing.T
	name, host string
	// key is the value that was set last.
	key    string
	server *bed.Server
}

// newCompany needs a name that no other test uses. more is added to the secret's block.
func newCompany(t *testing.T, u *bed.User, name, more string, handler http.HandlerFunc) *company {
	c := &company{t: t, name: name, host: strings.ToLower(strings.ReplaceAll(name, "_", "-")) + ".corp.test"}
	c.server = bed.NewHost(t, c.host).Serve(handler)
	const block = "managed_secret %q {\n hosts = [%q]\n header = \"x-api-key\"\n users = [%q]\n %s\n}\n"
	bed.AdminPolicy(t, name+".hcl", fmt.Sprintf(block, name, c.host, u.Name, more))
	t.Cleanup(func() { bed.Root(t).Sbxctl("secret", "rm", "--managed", name) })
	return c
}

func (c *company) allow() string { return fmt.Sprintf("network { allow = [%q] }\n", c.host) }

func (c *company) setNewKey() bed.Result {
	c.key = "sk-corp-" + rand.Text()
	return c.setKey()
}

func (c *company) setKey() bed.Result {
	cmd := bed.Root(c.t).Command("sbxctl", "secret", "set", "--managed", c.name)
	cmd.Stdin = strings.NewReader(c.key + "\r\n")
	return bed.Run(c.t, cmd).OK().Lacks(c.key)
}

// sent makes a request with the placeholder, and returns the key that the server got.
func (c *company) sent(u *bed.User, id string) string {
	c.t.Helper()
	in(u, id, curl+`-H "x-api-key: $`+c.name+`" https://`+c.host).OK()
	return last(c.server).Get("X-Api-Key")
}

func last(server *bed.Server) http.Header {
	requests := server.Requests()
	return requests[len(requests)-1].Header
}

func echoHeaders(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.URL, r.Header) }

// in runs a script in a running sandbox.
func in(u *bed.User, id, script string) bed.Result {
	return u.Sbxctl("exec", id, "bash", "-ec", script)
}

func neverSaw(t *testing.T, server *bed.Server, key string) {
	t.Helper()
	if got := fmt.Sprint(server.Requests()); strings.Contains(got, key) {
		t.Errorf("%s got the key: %s", server.Names, got)
	}
}

func wantKey(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("the server got the key %q, want %q", got, want)
	}
}
