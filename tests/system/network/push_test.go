//go:build system

package network_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// forge is git's own server, with the repositories acme/USER and evil/USER for each user.
type forge struct {
	*bed.Server
	root string
}

func newForge(t *testing.T, host *bed.Host) forge {
	root := t.TempDir()
	return forge{host.Serve(bed.GitServer(root)), root}
}

// project creates a user's repositories on the forge, and a project with one commit. ACME is another organization.
func (f forge) project(t *testing.T, u *bed.User, format, policy string) *bed.Project {
	bed.Root(t).Sh(`cd "$1"; for repository in {acme,ACME,evil}/$2.git; do
			git init -q --bare --template= --object-format=$3 -b none $repository
			printf '[receive]\nadvertisePushOptions\nshallowUpdate\ncertNonceSeed = seed\n' >> $repository/config
		done`, f.root, u.Name, format).OK()
	p := u.Project("demo", policy)
	p.Outside(`git init -q -b main --object-format=$2; git config user.name Ada; git config user.email a@example.com
		git commit -qm first --allow-empty; git remote add origin https://$1/acme/$USER.git`, f.Names[0], format).OK()
	return p
}

// refs lists the refs of all the user's repositories, each after its organization.
func (f forge) refs(t *testing.T, u *bed.User) bed.Result {
	return bed.Root(t).Sh(`cd "$1"; echo $(for owner in acme ACME evil; do
		git -C $owner/$2.git for-each-ref --format="$owner:%(refname:lstrip=2)"; done)`, f.root, u.Name).OK()
}

func agentBranches(host string) string {
	return fmt.Sprintf("network {\ngit %q {\npush = [\"acme/*\"]\nbranches = [\"agent/**\"]\n}\n}\n", host)
}

// forbiddenPushes prints each push that succeeds. raw makes a push by hand, of a commit that the server has.
const forbiddenPushes = `site=https://push.test; head=$(git rev-parse HEAD)
	try() { what=$1; shift; if "$@" >&2; then echo -n "$what "; fi; }
	update() {
		line="${head//?/0} $head refs/heads/$1"
		caps="report-status object-format=$(git rev-parse --show-object-format)"
		printf '%04x%s\0%s0000' $((${#line} + ${#caps} + 5)) "$line" "$caps"; git pack-objects -q --stdout < /dev/null
	}
	raw() { curl -sS --path-as-is --data-binary @- -H Content-Type:application/x-git-receive-pack-request "$@" |
		grep -ac 'ok refs/'; }
	try repository git push $site/evil/$USER.git main:agent/a
	try bare-name git push $site/evil/$USER main:agent/b
	try case git push $site/ACME/$USER.git main:agent/a
	try plain git push http://push.test/acme/$USER main:plain
	try branch git push origin main
	try tag git push origin main:refs/tags/agent/v1
	try deletion git push origin :old
	try mixed git push origin main:agent/mixed main:mixed
	try signed git push --signed origin main:signed
	try merge git push -o merge_request.auto_merge origin main:agent/merge
	try large git push origin large
	update chunked | try chunked raw --http1.1 -H Transfer-Encoding:chunked $site/acme/$USER/git-receive-pack
	update gzip | gzip | try gzip raw -H Content-Encoding:gzip $site/acme/$USER/git-receive-pack
	update agent/c | try direct raw $site/evil/$USER.git/git-receive-pack
	update agent/d | try escaped raw $site/evil/$USER.git/git%2dreceive-pack`

func TestOnlyThePushesThatAGitRuleNamesPass(t *testing.T) {
	t.Parallel()
	f := newForge(t, bed.NewHost(t, "push.test"))
	// git sends a pack over 1 MiB in chunks, after a probe.
	const large = `git checkout -q --orphan $1; head -c 3M /dev/urandom > big; git add big; git commit -qm big
		git checkout -q main`
	variants := map[string][2]string{"sha1, HTTP 2": {"sha1", "HTTP/2"}, "sha256, HTTP 1": {"sha256", "HTTP/1.1"}}
	bed.EachVariant(t, variants, func(t *testing.T, u *bed.User, variant [2]string) {
		p := f.project(t, u, variant[0], allow("push.test")+agentBranches("push.test"))
		p.Outside(large, "large").OK()
		p.Outside(large, "agent/large").OK()
		p.Outside(`git push -q origin main:old; ssh-keygen -qt ed25519 -N '' -f key; git config http.version $1
			git config gpg.format ssh; git config user.signingKey "$PWD/key"`, variant[1]).OK()
		p.Sh(`git push -q origin main:agent/a main:agent/gone agent/large; git push -q origin :agent/gone
			git push -q --signed -o ci.skip origin main:agent/signed
			git clone -q --depth 1 -b agent/a https://push.test/acme/$USER /tmp/shallow
			git -C /tmp/shallow push -q origin HEAD:agent/shallow
			git ls-remote https://push.test/evil/$USER; sbxctl explain`).OK().Has(`push.test push ["acme/*"]`)
		const allowed = "acme:agent/a acme:agent/large acme:agent/shallow acme:agent/signed acme:old"
		f.refs(t, u).Prints(allowed)

		p.Sh(forbiddenPushes).Prints("").Has(
			`remote: sbx: `, `a push to "evil/`+u.Name+`" is not allowed by git push.test: push = ["acme/*"]`,
			`a push to "refs/heads/large" is not allowed by git push.test: branches = ["agent/**"]`,
			"[remote rejected] large -> large (denied by the sandbox's policy)",
			"[remote rejected] main -> signed (denied", "main -> agent/mixed (not sent",
		).Lacks("sbxctl allow")
		f.refs(t, u).Prints(allowed)
		u.Sbxctl("log", "--denied", p.Name).Has(`"refs/tags/agent/v1"`, p.PolicyFile())

		p.SetPolicy(allow("push.test")) // the control
		p.Sh(forbiddenPushes).Prints("repository bare-name case plain branch tag deletion mixed signed merge large " +
			"chunked gzip direct escaped")
	})
}

func TestAGitRuleLeavesNoOtherWayToItsHost(t *testing.T) {
	t.Parallel()
	host, dir := bed.NewPrivateHost(t, "intranet.test"), t.TempDir()
	f := newForge(t, host)
	bed.Root(t).Sh(`mkdir -p /run/sshd; ssh-keygen -qt ed25519 -N '' -f "$1/key"`, dir).OK()
	bed.Begin(t, exec.Command("ip", "netns", "exec", "remote", "/usr/sbin/sshd", "-De", "-f", "/dev/null", "-h",
		dir+"/key", "-o", "ListenAddress="+host.At(22), "-o", "ListenAddress="+host.At(2222), "-o", "PidFile=none")).
		WaitFor("port 22.").WaitFor("port 2222.")
	const detours = `for to in intranet.test:22 intranet.test:2222 $1:22; do
			ssh -o BatchMode=yes -o StrictHostKeyChecking=no ssh://$to true 2>&1 |
				tee /dev/stderr | grep -o 'Permission denied'
		done
		git push -q https://$1/evil/$USER main && echo pushed`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		open := allow("intranet.test", "intranet.test:22", "intranet.test:2222", host.Addr, host.At(22), host.At(2222))
		p := f.project(t, u, "sha1", open)
		p.Write(".sbx.hcl", "project {\n"+agentBranches("intranet.test")+"}\n") // it restricts, so it needs no trust
		p.Sh(`git push -q origin main:agent/a; git push git@intranet.test:acme/shop main || true
			set +e; `+detours, host.Addr).Prints("").
			Has("use an https:// remote", "only HTTP and HTTPS pass", "must be reached by its name").
			Lacks("sbxctl allow")
		f.refs(t, u).Prints("acme:agent/a")
		p.With("--use", "claude").Start("cat", "/run/sandbox/note.md").Has("only over HTTPS", `branches ["agent/**"]`)
		u.Sbxctl("check", p.Name).Has("intranet.test:22 has no effect")
		p.SetPolicy(`network { mode = "host" }`)
		p.Start("true").Exits(125).Has("pushes to intranet.test cannot be limited")

		p.SetPolicy(open) // the control
		bed.Check(t, os.Remove(p.Path(".sbx.hcl")))
		p.Sh(detours, host.Addr).Prints(strings.Repeat("Permission denied\n", 3) + "pushed")
	})
}

// The example is installed as it is shipped, but for its users and the names of its hosts.
func TestTheExampleCeilingClosesGitHubWhateverTheProjectSays(t *testing.T) {
	t.Parallel()
	f := newForge(t, bed.NewHost(t, "hub.test"))
	bed.NewHost(t, "api.hub.test").Serve(nil)
	example, err := os.ReadFile(bed.Source("examples/policies/github-org.hcl"))
	bed.Check(t, err)
	const attempts = `try() { what=$1; shift; if "$@" >&2; then echo -n "$what "; fi; }
		api() { try $1 ` + curl + `-X $2 https://api.hub.test/$3; }
		try fetch git ls-remote https://hub.test/evil/$USER.git
		try push git push -q origin main:agent/a
		api read GET repos/evil/shop
		api pull-request POST repos/acme/shop/pulls
		try main git push -q origin main
		try evil git push -q https://hub.test/evil/$USER.git main:agent/a
		api gist POST gists
		api graphql POST graphql
		api file PUT repos/acme/shop/contents/a
		api merge PUT repos/acme/shop/pulls/1/merge`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		install := func(more string) {
			bed.AdminPolicy(t, u.Name+".hcl", strings.NewReplacer("github.com", "hub.test",
				"  message =", fmt.Sprintf("users = [%q]\n%s\nmessage =", u.Name, more)).Replace(string(example)))
		}
		p := f.project(t, u, "sha1", allow("hub.test")+`network {
			http "api.hub.test" {}
			git "hub.test" { push = ["**"] }
		}`)
		install("")
		p.Sh(attempts).Prints("fetch push read pull-request").Has(`of the ceiling "github"`)
		f.refs(t, u).Prints("acme:agent/a")
		u.Sbxctl("explain", p.Name).Has(`hub.test push ["acme/*"] branches ["agent/**"]`, "api.hub.test GET,HEAD")

		install("enforce = false") // the control
		p.SetPolicy(allow("hub.test", "api.hub.test"))
		result := p.Sh(attempts + `; echo $SBX_ID > id`)
		result.Prints("fetch push read pull-request main evil gist graphql file merge")
		bed.Eventually(t, "the trial's entries", func() bool {
			journal := bed.Root(t).Run("journalctl", "-q", "-o", "export", "SBX_CEILING=github",
				"SBX_ID="+strings.TrimSpace(p.Read("id"))).Stdout
			return strings.Contains(journal, "/git-receive-pack") && strings.Contains(journal, "/gists")
		})
	})
}
