//go:build system

package network_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"sbx/tests/bed"
)

// search prints the files that contain the text $1$2, which is passed in halves so that no command line contains it.
// It skips the host's programs, which are large and read-only, and devices, which never reach EOF.
const search = `echo "$1$2" > /tmp/needle
	folders=$(ls -d /* | grep -vxE '/(usr|opt|bin|sbin|lib.*|proc|sys)')
	grep -rlsF -D skip -f /tmp/needle --exclude=needle $folders /proc/[0-9]*/{environ,cmdline,mountinfo} || true`

func TestClaudeCodeWorksAndFindsOnlyThePlaceholder(t *testing.T) {
	t.Parallel()
	api := bed.Anthropic(t)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const start = "sk-ant-api03-real-"
		p := u.Project("agent", "")
		p.SetSecret("ANTHROPIC_API_KEY", start+u.Name)
		p.Write("search", search)
		p.Write("look", `echo "key in: [$(bash search `+start+` $USER)]"
			echo "placeholder in: [$(bash search "$ANTHROPIC_API_KEY" | grep -o environ | uniq)]"`)
		result := p.Start("claude", "-p", "--dangerously-skip-permissions", "RUN: bash look")
		result.OK().Has("key in: []", "placeholder in: [environ]").Lacks("sbxctl:")
		if !api.Saw("X-Api-Key", start+u.Name) {
			t.Error("the API did not get the key")
		}

		// The control: the same search finds a key that is delivered as a variable.
		p.SetPolicy(`secret "ANTHROPIC_API_KEY" {}`)
		p.Start("bash", "search", start, u.Name).OK().Has("environ")
	})
}

// keyEcho returns the key that it got in a header, and reversed in the body so that the gateway does not mask it.
func keyEcho(w http.ResponseWriter, r *http.Request) {
	key := []byte(r.Header.Get("X-Api-Key"))
	w.Header().Set("Echo", string(key))
	slices.Reverse(key)
	fmt.Fprintf(w, "%s\n", key)
}

const askKey = "ask() { " + curl + `-H "X-Api-Key: $KEY" "$@" | rev; }; `

func TestKeyGoesToItsHostAndPortOverVerifiedTLSOnly(t *testing.T) {
	t.Parallel()
	host := bed.NewHost(t, "api.key.test", "other.key.test").Serve(http.HandlerFunc(keyEcho))
	serveTLS(t, host.Host, 8443, bed.Certificate(t, "api.key.test"))
	serveTLS(t, bed.NewHost(t, "misnamed.key.test"), 443, bed.Certificate(t, "api.key.test"))
	selfSigned := httptest.NewTLSServer(nil)
	selfSigned.Close()
	serveTLS(t, bed.NewHost(t, "example.com"), 443, selfSigned.TLS.Certificates[0])
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const key = "the-real-value"
		allowed := allow("*.key.test", "api.key.test:8443", "example.com")
		p := u.Project("keyed", allowed+keyFor("api.key.test", "misnamed.key.test", "example.com"))
		p.SetSecret("KEY", key)
		id := p.Detach("sleep", "600")
		placeholder := in(u, id, "echo $KEY").OK().Lacks(key).Out()
		in(u, id, askKey+"ask https://api.key.test").Prints(key)
		for _, url := range []string{"https://other.key.test", "https://api.key.test:8443", "http://api.key.test"} {
			in(u, id, askKey+"ask "+url).Prints(placeholder)
		}
		in(u, id, curl+"-k https://misnamed.key.test").Fails().Has("502", "certificate is valid for api.key.test")
		in(u, id, curl+"-k https://example.com").Fails().Has("502", "unknown authority")
		in(u, id, curl+"-i https://api.key.test").Has("echo: **************").Lacks(key)
		u.Sbxctl("log", id).OK().Lacks(key)
		bed.Root(t).Run("journalctl", "-o", "export", "SBX_ID="+id).Has("api.key.test").Lacks(key)
	})
}

func serveTLS(t *testing.T, host *bed.Host, port int, certificate tls.Certificate) {
	server := &http.Server{Handler: http.HandlerFunc(keyEcho), ErrorLog: log.New(io.Discard, "", 0)}
	listener := tls.NewListener(host.Listen(port), &tls.Config{Certificates: []tls.Certificate{certificate}})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

func TestTwoProjectsSendTheirOwnKeysAtOnce(t *testing.T) {
	t.Parallel()
	bed.NewHost(t, "shared.key.test").Serve(http.HandlerFunc(keyEcho))
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		ids := map[string]string{}
		for _, name := range []string{"first", "second"} {
			p := u.Project(name, allow("shared.key.test")+keyFor("shared.key.test"))
			p.SetSecret("KEY", "key-of-"+name)
			ids[name] = p.Detach("sleep", "600")
		}
		for _, name := range []string{"first", "second", "first"} {
			in(u, ids[name], askKey+"ask https://shared.key.test").Prints("key-of-" + name)
		}
		// The user's other programs cannot read a key from the gateway's process.
		u.Sh(`cat /proc/$1/environ`, fmt.Sprint(gatewayOf(t, u))).Fails().Has("Permission denied")
	})
}
