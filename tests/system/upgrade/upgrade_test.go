//go:build system

// This test upgrades from the previous release, which tests/bed/previous-package builds, to the package in dist/.
// Everything that the previous release stored or left running must keep working.
package upgrade_test

import (
	"os"
	"strings"
	"testing"

	"sbx/internal/model/record"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// The key is injected for keyedHost. The policy also allows allowedHost, and the repository's trusted file allows
// trustedHost. Nothing allows newHost until after the upgrade.
const (
	keyedHost   = "api.example"
	allowedHost = "files.example"
	trustedHost = "trusted.example"
	newHost     = "new.example"
)

const keyedPolicy = `
	network { allow = ["` + keyedHost + `", "` + allowedHost + `"] }
	secret "KEY" {
		hosts  = ["` + keyedHost + `"]
		header = "X-Api-Key"
	}`

// fixture is what one user has stored and left running on one backend.
type fixture struct {
	user   *bed.User
	server *bed.Server
	key    string

	// These are sandbox ids. Only the last is still running.
	recorded, held, reviewed, resumed, running string
	// attached is the sbxctl of another running sandbox. That sandbox exits with 7 once the file "done" exists.
	attached *bed.Process
}

func TestUpgradeFromThePreviousRelease(t *testing.T) {
	if reason, err := os.ReadFile(bed.Source("dist/previous/skipped")); err == nil {
		t.Skip(strings.TrimSpace(string(reason)))
	}
	root := bed.Root(t)
	root.Run("dpkg", "--purge", "sbx").OK()
	root.Sh(`apt-get install --yes --quiet=2 "$1"/sbx_*.deb`, bed.Source("dist/previous")).OK()
	oldVersion := root.Sbxctl("--version").OK().Out()

	bed.AdminPolicy(t, "company.hcl", "defaults {\n env { set = { COMPANY = \"ours\" } }\n}")
	server := bed.NewHost(t, keyedHost, allowedHost, trustedHost, newHost).Serve(nil)
	fixtures := []fixture{setUp(t, server, bed.Systemd), setUp(t, server, bed.Rootless)}
	oldDaemon := runs.DaemonPID(t)

	root.Run(bed.Source("tests/bed/install-package")).OK().Lacks("sbx:", "Failed", "warning")

	if root.Sbxctl("--version").OK().Out() == oldVersion {
		t.Fatalf("the upgrade did not change the version from %q", oldVersion)
	}
	if runs.DaemonPID(t) == oldDaemon {
		t.Error("the upgrade did not restart sbxd")
	}
	for _, f := range fixtures {
		t.Run(f.user.Backend, f.check)
	}
}

// setUp uses the previous release as a new user.
func setUp(t *testing.T, server *bed.Server, backend string) fixture {
	u := bed.NewUser(t)
	u.Backend = backend
	f := fixture{user: u, server: server, key: "key-of-" + u.Name}

	stored := u.Project("stored", keyedPolicy+"\n"+`secret "TOKEN" {}`)
	stored.SetSecret("KEY", f.key)
	stored.SetSecret("TOKEN", "kept")
	stored.Write(".sbx.hcl", "project {\n network { allow = [\""+trustedHost+"\"] }\n}\n")
	stored.Sh(get(trustedHost)).Fails()
	u.Sbxctl("trust", "--yes", "stored").OK()
	stored.Sh("echo remembered > ~/notes; " + get(allowedHost) + "; " + get(newHost) + " || exit 3").Exits(3)
	f.recorded = runs.Show(u, "stored").ID

	u.Write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	f.held = leaveChanges(u, "held")
	f.reviewed = leaveChanges(u, "reviewed", "--review")
	f.resumed = leaveChanges(u, "resumed", "--review")

	running := u.Project("running", keyedPolicy)
	running.SetSecret("KEY", f.key)
	f.running = running.Detach("sleep", "infinity")
	f.checkKey(t, f.exec(keyedRequest))

	attached := u.Project("attached", runs.Offline)
	f.attached, _ = runs.Begin(t, attached, "ready; until test -e done; do sleep 0.1; done; exit 7")
	return f
}

// check uses the current package on everything that setUp left. The steps run in order.
func (f fixture) check(t *testing.T) {
	for _, step := range []struct {
		name string
		run  func(fixture, *testing.T)
	}{
		{"record and log", fixture.checkRecord},
		{"secrets, policy and trust in a new sandbox", fixture.checkNewSandbox},
		{"held changes", fixture.checkHeldChanges},
		{"review layer", fixture.checkReviewLayer},
		{"resumed layer", fixture.checkResumedLayer},
		{"attached sandbox", fixture.checkAttachedSandbox},
		{"exec and key in the running sandbox", fixture.checkRunningSandbox},
		{"allow in the running sandbox", fixture.checkAllow},
		{"gateway restart in the running sandbox", fixture.checkGatewayRestart},
		{"stop of the running sandbox", fixture.checkStop},
	} {
		t.Run(step.name, func(t *testing.T) {
			inSubtest := f
			inSubtest.user = f.user.In(t)
			step.run(inSubtest, t)
		})
	}
}

func (f fixture) checkRecord(t *testing.T) {
	runs.Ends(t, f.user, f.recorded, 3, "exit")
	f.user.Sbxctl("show", f.recorded).OK().Has("stored", f.user.Backend)
	f.user.Sbxctl("list", "--all", "--json").OK().Has(f.recorded, f.held, f.reviewed, f.running)
	f.user.Sbxctl("list").OK().Has("older release")
	f.user.Sbxctl("log", f.recorded).OK().Has(allowedHost, newHost)
	f.user.Sbxctl("log", "--denied", f.recorded).OK().Has(newHost).Lacks(allowedHost)
}

func (f fixture) checkNewSandbox(t *testing.T) {
	p := f.project("stored")
	p.Sh("echo $TOKEN $COMPANY $(cat ~/notes)").OK().Prints("kept ours remembered")
	f.checkKey(t, p.Sh(keyedRequest))
	p.Sh(get(trustedHost)).OK()
	p.Sh(get(newHost)).Fails()
}

func (f fixture) checkAttachedSandbox(t *testing.T) {
	f.project("attached").Write("done", "")
	if result := f.attached.Wait(); result.Status != 7 {
		t.Fatalf("want status 7\n%s", result)
	}
	runs.Ends(t, f.user, "attached", 7, "exit")
}

func (f fixture) checkRunningSandbox(t *testing.T) {
	if state := runs.Show(f.user, f.running).State; state != record.Running {
		t.Fatalf("the sandbox is %s", state)
	}
	f.exec("echo $SBX_ID").OK().Prints(f.running)
	f.exec(get(allowedHost)).OK()
	f.checkKey(t, f.exec(keyedRequest))
}

func (f fixture) checkAllow(t *testing.T) {
	f.exec(get(newHost)).Fails()
	f.user.Sbxctl("allow", "running", newHost).OK()
	bed.Eventually(t, "the host to be allowed", func() bool { return f.exec(get(newHost)).Status == 0 })
	f.user.Sbxctl("allow", "--once", "running", "--read", f.user.Mkdir("more")).
		Fails().Has("earlier release", "restart")
}

// The previous release set up the sandbox, but the gateway that starts now is the current package's program.
func (f fixture) checkGatewayRestart(t *testing.T) {
	root := bed.Root(t)
	old := f.gatewayPID(t)
	root.Run("kill", "-KILL", old).OK()
	var reply bed.Result
	bed.Eventually(t, "the gateway to come back", func() bool {
		reply = f.exec(keyedRequest)
		return reply.Status == 0 && !root.Exists("/proc/"+old)
	})
	f.checkKey(t, reply)
	f.exec(get(newHost)).OK()
	f.exec(get(trustedHost)).Fails()

	// Each line has the real, effective, saved and file system ids.
	process := "/proc/" + f.gatewayPID(t)
	root.Sh(`grep -E '^(Uid|Gid):' "$1/status"`, process).OK().Lacks("\t0")
	root.Sh(`awk '/^Cap(Prm|Eff|Amb):/ { print $2 }' "$1"/task/*/status | sort -u`, process).Prints("0000000000000000")
}

func (f fixture) checkStop(t *testing.T) {
	f.user.Sbxctl("stop", f.running).OK()
	runs.Ends(t, f.user, f.running, 143, "stopped")
	runs.NothingIsLeft(t, f.user, f.running)
}

// project returns a project that setUp created, without writing its policy again.
func (f fixture) project(name string) *bed.Project {
	return &bed.Project{Name: name, Dir: f.user.Path("src/" + name), User: f.user}
}

// exec runs a script in the running sandbox.
func (f fixture) exec(script string) bed.Result {
	return f.user.Sbxctl("exec", f.running, "bash", "-ec", script)
}

func get(host string) string { return "curl -fsS --max-time 20 https://" + host }

// keyedRequest prints the placeholder that the sandbox has in place of the key, and sends it.
const keyedRequest = `echo "$KEY"; curl -fsS --max-time 20 -H "X-Api-Key: $KEY" https://` + keyedHost

// checkKey checks that the sandbox did not see the key, and that the server did in its latest request.
func (f fixture) checkKey(t *testing.T, reply bed.Result) {
	t.Helper()
	reply.OK().Has("hello from " + keyedHost).Lacks(f.key)
	requests := f.server.Requests()
	if got := requests[len(requests)-1].Header.Get("X-Api-Key"); got != f.key {
		t.Fatalf("the server got the key %q, want %q", got, f.key)
	}
}

// gatewayPID finds the gateway of the running sandbox: by its unit, or else as the user's only one.
func (f fixture) gatewayPID(t *testing.T) string {
	t.Helper()
	root := bed.Root(t)
	var pid string
	if f.user.Backend == bed.Systemd {
		pid = root.Run("systemctl", "show", "--value", "--property=MainPID", "sbx-"+f.running+"-gateway").OK().Out()
	} else {
		pid = root.Run("pgrep", "--uid", f.user.Name, "--exact", "sbx-gateway").OK().Out()
	}
	root.Run("cat", "/proc/"+pid+"/comm").Prints("sbx-gateway")
	return pid
}
