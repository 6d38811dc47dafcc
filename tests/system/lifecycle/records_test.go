//go:build system

package lifecycle_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestListAndShowDescribeARun(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Sbxctl("list", "--json").Prints("[]")
		p := u.Project("demo", "")
		p.Sh("echo the $((6*7))nd output; exit 3").Exits(3)
		ended := runs.Show(u, "demo").ID
		u.Sbxctl("show", "--json", ended).Lacks("42nd")
		id := p.Detach("sh", "-c", "getent ahostsv4 denied.example; sleep 600")
		bed.Eventually(t, "the denial to be counted", func() bool { return runs.Show(u, id).Denials > 0 })

		u.Sbxctl("list").Has("PROJECT", "COMMAND", "AGE", "MEMORY", "DENIALS", id, "demo", "getent").Lacks(ended)
		u.Sbxctl("list", "--all").Has(id, ended, "exited (3)")
		const fields = `sbxctl list --json |
			jq -c '.[] | [.id, .project, .user, .state, .backend, .unit != "", .memory > 0, .denials > 0]'`
		u.Sh(fields).Prints(fmt.Sprintf(`[%q,"demo",%q,"running",%q,%t,true,true]`,
			id, u.Name, u.Backend, u.Backend == bed.Systemd))
		u.Sh(`sbxctl show --json demo | jq -c '[.started > "2", .ended, .exit_status, .policy_digest != ""]'`).
			Prints("[true,null,null,true]")

		r := runs.Show(u, id)
		u.Sbxctl("exec", id, "readlink", "/proc/self/ns/pid", "/proc/self/ns/net").
			Prints(r.Namespaces["pid"] + "\n" + r.Namespaces["net"])
		bed.Root(t).Run("readlink", fmt.Sprintf("/proc/%d/ns/pid", r.PID)).Prints(r.Namespaces["pid"])
	})
}

func TestASandboxIsNamedByIDPrefixOrProject(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", runs.Offline)
	first := p.Detach("sleep", "600")
	for _, name := range []string{first, first[:4], "demo", p.Dir} {
		u.Sbxctl("exec", name, "printenv", "SBX_ID").Prints(first)
	}
	second := p.With("--backend", bed.Rootless).Detach("sleep", "600")
	u.Sbxctl("stop", "demo").Exits(1).Has(first, second, "hint:")
	u.Sbxctl("stop", "").Exits(1)
	listed, newest := runs.IDs(u), runs.Show(u, "demo").ID
	if !slices.Equal(listed, []string{first, second}) || newest != second {
		t.Errorf("of %s and then %s, list has %v and show takes %s", first, second, listed, newest)
	}
}

func TestForgetRemovesAProjectsHomeSecretsAndRecords(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p, other := u.Project("demo", runs.Offline), u.Project("other", runs.Offline)
		for _, each := range []*bed.Project{p, other} {
			each.SetSecret("KEY", "value")
			each.Sh(`touch work ~/kept; mkdir -p ~/cache/sealed; ln -s "$PWD" ~/cache/link; chmod -R a-w ~/cache`).OK()
		}
		id := p.Detach("sleep", "600")
		u.Sbxctl("forget", "--yes", "demo").Exits(1).Has("is running", "sbxctl stop "+id)
		u.Sbxctl("stop", id).OK()
		u.Sbxctl("forget", "demo").Exits(1).Has("--yes")
		runs.Secret(u, "list", "demo").Prints("KEY")

		u.Sbxctl("forget", "--yes", "demo").OK()
		u.Sbxctl("list", "--all").Has("other").Lacks("demo")
		runs.Secret(u, "list", "demo").OK().Prints("")
		p.Sh("ls work; ls ~/kept").Fails().Prints("work")
		runs.Secret(u, "list", "other").Prints("KEY")
		other.Sh("ls ~/kept").OK()

		u.Run("rm", "-r", other.PolicyFile(), other.Dir).OK()
		u.Sbxctl("forget", "--yes", "other").OK()
		u.Sh("ls .local/state/sbx/projects").Prints("demo")
	})
}

func TestHeldChangesAreListedAfterTheirRecordHasGone(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Project("demo", runs.Offline).With("--review").Sh("echo held > file").OK()
		id := runs.Show(u, "demo").ID
		const listed = `sbxctl list --all --json | jq -c '.[] | [.id, .project, .held > 0]'`
		u.Sh(listed).Prints(fmt.Sprintf(`[%q,"demo",true]`, id))
		runs.NothingIsLeft(t, u, id)
		bed.Check(t, os.Remove(runs.RecordsDir(u)+"/"+id+".json"))
		u.Sh(listed).Prints(fmt.Sprintf(`[%q,"demo",true]`, id))
		u.Sbxctl("discard", id).OK()
		u.Sh(listed).OK().Prints("")
	})
}
