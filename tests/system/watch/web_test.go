//go:build system

package watch_test

import (
	"fmt"
	"net/url"
	"regexp"
	"syscall"
	"testing"

	"sbx/tests/bed"
)

func servePage(t *testing.T, u *bed.User) (*bed.Process, *url.URL) {
	// The address and the note come on different streams, in either order.
	server := bed.Begin(t, u.Command("sbxctl", "watch", "--web")).WaitFor("/#").WaitFor("Ctrl-C")
	address, err := url.Parse(regexp.MustCompile(`http://\S+`).FindString(server.Output()))
	bed.Check(t, err)
	return server, address
}

func TestThePageIsOfNoUseToASandboxOrAnotherUser(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		_, page := servePage(t, u)
		port := ":" + page.Port()
		u.Run("ss", "-Hltn", "sport", "=", port).OK().Has("127.0.0.1"+port).Lacks("0.0.0.0"+port, "]"+port)
		u.Sh(`read -r token <<<"$1"
			in_proc=$(pgrep -x sbx-watch | sed 's|.*|/proc/&/cmdline /proc/&/environ|')
			! grep -rqsFf <(echo "$token") ~ /run/sbx $in_proc`, page.Fragment).OK()

		const probe = `curl -sSN -H "Authorization: Bearer $2" "http://$1/api/views" 2>&1 | head -n 1`
		const refusal = "outside any sandbox"
		u.Sh(probe, page.Host, page.Fragment).Has(`"sandboxes"`)
		u.Sh(probe, page.Host, "guess").Has("complete address").Lacks(`"sandboxes"`)
		bed.NewUser(t).Sh(probe, page.Host, page.Fragment).Has(refusal)

		u.Project("plain", "").Sh(probe, page.Host, page.Fragment).Has("Failed to connect")
		relayed := u.Project("relayed", fmt.Sprintf("network { host_ports = [%s] }", page.Port()))
		relayed.Sh(probe, page.Host, page.Fragment).Has(refusal)
		shared := u.Project("shared", "nested = true\nnetwork { mode = \"host\" }")
		shared.Sh(probe, page.Host, page.Fragment).Has(refusal)
		shared.Start("unshare", "-rpf", "setsid", "-w", "sh", "-c", probe, "sh", page.Host, page.Fragment).Has(refusal)
	})
}

func TestThePageInABrowser(t *testing.T) {
	bed.Need(t, "chromium")
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)>"'`
	const onlyText = `document.querySelectorAll("img").length === 1 && !document.body.textContent.includes("\u202e")`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		good, asked, refused := remote(t, u, "good"), remote(t, u, "asked"), remote(t, u, "refused")
		const policy = "network {\n http %q { methods = [\"GET\"] }\n}\nenv { set = { ODD = %q } }"
		p := u.Project("demo", fmt.Sprintf(policy, good, markup))
		p.Write("README", "old line\n")
		server, page := servePage(t, u)
		b := newBrowser(t, u)
		b.open("http://"+page.Host, "#lost", "complete address")
		b.open(page.String(), "#empty", "No sandboxes yet")
		b.waitUntil(`location.hash === "" && document.cookie === ""`)

		const script = `echo "$0" >README; echo x >"$0$1"; sleep 600`
		id := p.With("--ask", "--review").Detach("sh", "-c", script, markup, "\u202e")
		b.waitFor("#detail .title", "<img src=x")
		fetch(t, u, id, good).Wait().OK()
		b.waitUntil(`document.querySelectorAll(".timeline .allowed").length > 0`)
		u.Sbxctl("exec", id, "curl", "-s", "-H", "Host: "+markup, "http://"+good)

		request := fetch(t, u, id, asked)
		b.waitFor("#questions", asked)
		b.waitUntil(`document.title.startsWith("(1)")`)
		for _, width := range []int{360, 800, 1280} {
			b.mustFit(width)
		}
		b.click(`.question [data-reply="always"]`)
		request.Wait().Prints("hello from " + asked)
		b.waitFor("#toast", "added it to the policy")

		request = fetch(t, u, id, refused)
		b.waitFor("#questions", refused)
		b.click(`.question [data-reply="deny"]`)
		request.Wait().Fails()
		b.waitFor("#hosts", "answered deny")

		b.click(`[data-tab="policy"]`)
		for _, text := range []string{asked, "demo.hcl:", "<img src=x"} {
			b.waitFor("#policy", text)
		}
		b.click("#stop")
		b.click(`#confirm [value="yes"]`)
		b.waitFor("#detail .badge", "stopped")
		b.click(`[data-tab="changes"]`)
		b.waitFor("#changes", "-old line")
		b.waitFor("#changes", "+"+markup)
		b.waitUntil(onlyText)

		p.Write(".vscode/settings.json", "{}")
		allowFromPage(t, b, p, refused)
		flagOnPage(b, p, markup)
		b.waitUntil(onlyText)
		b.mustHaveNoProblems()
		server.Signal(syscall.SIGINT)
		server.Wait().OK()
		b.waitFor("#lost", "lost its server")
	})
}

// allowFromPage selects a second sandbox in the list, and allows a host that it was denied.
func allowFromPage(t *testing.T, b *browser, p *bed.Project, host string) {
	id := p.Detach("sleep", "600")
	fetch(t, p.User, id, host).Wait().Fails()
	b.click(".sandbox.running")
	b.click(`[data-tab="connections"]`)
	b.waitUntil(`document.querySelectorAll(".timeline .denied").length > 0`)
	b.click(`.host [data-reply="run"]`)
	b.waitFor("#toast", "Allowed "+host)
	fetch(t, p.User, id, host).Wait().OK()
	p.User.Run("cat", p.PolicyFile()).Lacks(host)
}

// flagOnPage has the running sandbox change a protected path with this name in it.
func flagOnPage(b *browser, p *bed.Project, name string) {
	p.User.Sbxctl("exec", p.Name, "sh", "-c", `echo x > ".vscode/$0"`, name).OK()
	b.waitFor(".sandbox.running", "flagged")
	b.waitFor("#flagged", ".vscode")
}
