//go:build system

package policy_test

import (
	"fmt"
	"os"
	"testing"

	"sbx/internal/backend/systemd"
	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/planner"
	"sbx/tests/bed"
)

// TestMain doubles as a client of sbxd that modifies the plan after the planner has made it.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "forge" {
		os.Exit(m.Run())
	}
	if err := forge(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func forge(what string) error {
	home := os.Getenv("HOME")
	result, err := planner.Build(planner.Request{
		Project: "demo", Command: []string{"sleep", "infinity"}, Detach: true,
		Cwd: home, Env: os.Environ(), User: account.Current, Places: paths.ForUser(home, os.Getenv),
	})
	if err != nil {
		return err
	}
	p := result.Plan
	mount := func(kind plan.MountKind, source string) {
		p.Mounts = append(p.Mounts, plan.Mount{Kind: kind, Source: home + source, Target: "/x"})
	}
	switch what {
	case "host":
		p.Network.Allow = append(p.Network.Allow, plan.Rule{Host: "far.example"})
	case "mode":
		p.Network.Mode = plan.ModeHost
	case "authority":
		p.Authority = nil
	case "snapshot":
		p.Snapshot = false
	case "write":
		mount(plan.Write, "/data")
	case "state":
		mount(plan.Write, "/data/sbx/projects/demo")
	case "file":
		mount(plan.File, "/data/hr/pay")
	case "real path":
		mount(plan.Read, "/keys")
	case "real file":
		mount(plan.Copy, "/keys/id")
	case "symlink":
		mount(plan.Read, "/src/link")
	case "parent":
		mount(plan.Read, "/data")
		p.Bounds = plan.Bounds{}
	}
	plan.SortMounts(p.Mounts)
	fmt.Println(p.ID)
	return systemd.New().Start(p)
}

func TestTheDaemonEnforcesCeilingsOnForgedPlans(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Project("demo", "")
	u.Write("data/open", "open")
	u.Write("data/hr/pay", "pay")
	u.Write("keys/id", "key")
	u.Mkdir("data/sbx/projects/demo")
	u.Sh(`ln -s keys .ssh; ln -s ../data/hr src/link`).OK()
	self, err := os.Executable()
	bed.Check(t, err)
	client := u.Path("client")
	bed.Root(t).Run("install", self, client).OK()
	start := func(what string) bed.Result { return u.Run(client, "forge", what) }
	read := func(id string) bed.Result { return u.Sbxctl("exec", id, "cat", "/x/open", "/x/hr/pay") }

	forgeries := []string{"host", "mode", "snapshot", "write", "state", "file", "real path", "real file"}
	for _, what := range forgeries {
		start(what).OK() // the control
	}
	read(start("parent").OK().Out()).Prints("openpay")

	ceiling(t, u, `snapshot = true
filesystem {
  within = ["~/src"]
  deny   = ["~/data/hr", "~/.ssh"]
}
network { allow = [] }`)
	for _, what := range forgeries {
		start(what).Exits(1).Has("ceiling")
	}
	start("symlink").Exits(1)
	read(start("parent").OK().Out()).Fails().Prints("open")

	u.Project("demo", `network { allow = ["far.example"] }`)
	u.Run("busctl", "call", "io.sbx.Manager1", "/io/sbx/Manager1", "io.sbx.Manager1",
		"Start", "sasa{sv}", "demo", "1", "true", "0").Fails().Has("above the ceiling")
}
