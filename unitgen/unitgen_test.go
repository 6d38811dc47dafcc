package unitgen

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"sbx/internal/backend/store"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func example(mode plan.Mode) *plan.Plan {
	return &plan.Plan{
		ID:      "0123456789ab",
		Project: plan.Project{Name: "demo", Key: "demo", Dir: "/home/u/src/demo"},
		Mounts: []plan.Mount{
			{Kind: plan.Read, Source: "/usr", Target: "/usr"},
			{Kind: plan.Write, Source: "/home/u/src/demo", Target: "/home/u/src/demo"},
			{Kind: plan.Write, Source: "/home/u/src/demo/sub", Target: "/home/u/src/demo/sub"},
			{Kind: plan.Overlay, Source: "/srv/lib", Target: "/srv/lib", Layer: "/home/u/layer"},
		},
		Network: plan.Network{
			Mode:  mode,
			Allow: []plan.Rule{{Host: "pypi.org"}, {Host: "10.1.2.3:5432"}},
			Deny:  []plan.Rule{{Host: "gist.github.com"}, {Host: "192.168.0.0/16"}},
		},
		Secrets: []plan.Secret{{Name: "DATABASE_URL", As: plan.AsEnv}, {Name: "API_KEY", As: plan.AsInject}},
		Limits:  plan.Limits{Memory: 8 << 30, CPUs: 1.5, Tasks: 4096, Runtime: 8 * time.Hour},
	}
}

func installed(anchors ...string) Host {
	files := store.Store{State: paths.SystemState, Run: paths.SystemRun}
	return Host{UID: 1000, Programs: "/usr/libexec/sbx", Store: files, Anchors: anchors}
}

func TestUnitsMatchTheGoldenFiles(t *testing.T) {
	for _, mode := range []plan.Mode{plan.ModeAllowlist, plan.ModeNone, plan.ModeHost} {
		got := installed("/home/u").text(example(mode))
		golden := "testdata/" + string(mode) + ".golden"
		if *update {
			if err := os.WriteFile(golden, []byte(got), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if want, _ := os.ReadFile(golden); got != string(want) {
			t.Errorf("%s differs (-update rewrites it):\n%s", golden, got)
		}
	}
}

func TestNoTextOfTheUsersIsInAUnit(t *testing.T) {
	const mark = "USERTEXT"
	p := example(plan.ModeAllowlist)
	p.Project = plan.Project{Name: mark, Key: mark, Dir: "/" + mark}
	p.Command = plan.Command{Args: []string{mark}, Env: []string{mark + "=" + mark}, Dir: "/" + mark}
	p.Mounts = []plan.Mount{{Kind: plan.Write, Source: "/" + mark + "\nExecStartPre=/bin/x", Target: "/" + mark}}
	p.Secrets = []plan.Secret{{Name: mark, As: plan.AsFile}, {Name: mark + "2", As: plan.AsInject}}
	host := installed("/" + mark)
	if !strings.Contains(host.text(p), mark) {
		t.Fatal("the control failed: the comments should show the path")
	}
	for _, unit := range []*Unit{Sandbox(p, host), Gateway(p, host)} {
		if all := fmt.Sprint(*unit); strings.Contains(all, mark) {
			t.Errorf("%s has the user's text: %s", unit.Name, all)
		}
	}
}

func TestEveryUnitStartsWithSetupAndOnlyTheSandboxCanMount(t *testing.T) {
	p, host := example(plan.ModeAllowlist), installed("/home/u")
	mayMount := map[*Unit]bool{Sandbox(p, host): true, Gateway(p, host): false, Planner("planner-1", host): false}
	for unit, want := range mayMount {
		text := unit.String()
		if !strings.Contains(text, "ExecStart=/usr/libexec/sbx/sbx-setup ") {
			t.Errorf("%s does not start with sbx-setup:\n%s", unit.Name, text)
		}
		if strings.Contains(text, "CAP_SYS_ADMIN") != want || strings.Contains(text, "CAP_SYS_PTRACE") {
			t.Errorf("%s has the wrong capabilities:\n%s", unit.Name, text)
		}
	}
}

func TestProtectHomeGivesWayOnlyForAnAnchorWithTheSamePath(t *testing.T) {
	p := example(plan.ModeNone)
	if text := Sandbox(p, installed("/home/u", "/run")).String(); !strings.Contains(text, "ProtectHome=read-only") {
		t.Errorf("ProtectHome is missing:\n%s", text)
	}
	text := Sandbox(p, installed("/home")).String()
	if strings.Contains(text, "ProtectHome") || !strings.Contains(text, "ReadOnlyPaths=-/root -/run/user\n") {
		t.Errorf("only /home should be left out:\n%s", text)
	}
}

func TestACredentialOpensForOneUserProjectAndName(t *testing.T) {
	names := map[string]bool{
		CredentialName(1000, "a", "KEY"): true, CredentialName(1001, "a", "KEY"): true,
		CredentialName(1000, "b", "KEY"): true, CredentialName(1000, "a", "KEY2"): true,
	}
	if len(names) != 4 {
		t.Errorf("names repeat: %v", names)
	}
	// Stored secrets are encrypted under this name, so it can never change.
	if got := CredentialName(1000, "p", "ANTHROPIC_API_KEY"); got != "sbx-1000-21f849187a01ca272213fa70c17df4fb" {
		t.Errorf("the name is now %s", got)
	}
}
