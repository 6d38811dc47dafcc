//go:build system

// These tests check the promises of SECURITY.md about files, keys, processes, the daemon and what is left behind.
package promises_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"sbx/internal/backend/systemd"
	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
	"sbx/tests/bed"
)

// sendPlan is the argument that makes this program a client of sbxd that skips the planner and all its checks.
const sendPlan = "send-plan"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == sendPlan {
		if err := send(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	if strings.HasPrefix(os.Args[0], "/usr/libexec/sbx/") {
		time.Sleep(10 * time.Minute) // it has been mounted over one of sbx's programs
		return
	}
	m.Run()
}

func send(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var p plan.Plan
	if err := wire.Unmarshal(data, &p); err != nil {
		return err
	}
	return systemd.New().Start(&p)
}

// handMade is the smallest plan that runs: a detached sandbox that waits, with /usr and these mounts.
func handMade(u *bed.User, mounts ...plan.Mount) *plan.Plan {
	dir := u.Mkdir("src/made")
	p := &plan.Plan{
		ID: plan.NewID(), Project: plan.Project{Name: "made", Key: "made", Dir: dir},
		Home: u.Home, GID: u.GID, Detach: true,
		Command: plan.Command{Args: []string{"sleep", "600"}, Env: []string{"PATH=/usr/bin"}, Dir: dir},
		Network: plan.Network{Mode: plan.ModeNone},
		Mounts: append([]plan.Mount{
			{Kind: plan.Read, Source: "/usr", Target: "/usr"},
			{Kind: plan.Write, Source: dir, Target: dir},
		}, mounts...),
	}
	for _, name := range []string{"bin", "lib", "lib64"} {
		p.Mounts = append(p.Mounts, plan.Mount{Kind: plan.Link, Target: "/" + name, Data: []byte("usr/" + name)})
	}
	return p
}

func startPlan(t *testing.T, u *bed.User, p *plan.Plan) bed.Result {
	t.Helper()
	data, err := wire.Marshal(p)
	bed.Check(t, err)
	return u.Run(self(t), sendPlan, u.Write("plan", string(data)))
}

func self(t *testing.T) string {
	t.Helper()
	program, err := os.Executable()
	bed.Check(t, err)
	return program
}

// outsideHomes makes a folder of the user's under a system folder, until the test ends.
func outsideHomes(t *testing.T, u *bed.User, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "promise")
	bed.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	bed.Check(t, os.Chmod(dir, 0o755))
	bed.Check(t, os.Chown(dir, int(u.UID), int(u.GID)))
	return dir
}
