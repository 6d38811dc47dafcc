//go:build system

package promises_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sbx/internal/model/plan"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// inAClosedHome makes a folder that is open to all, but lies in another user's home, which is not.
func inAClosedHome(t *testing.T) (owner *bed.User, dir string) {
	t.Helper()
	owner = bed.NewUser(t)
	owner.Write("open/file", "private")
	owner.Sh("chmod -R a+rwX open").OK()
	return owner, owner.Path("open")
}

func TestAPolicyGivesNoPathThatTheCallerLacks(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		owner, dir := inAClosedHome(t)
		u.Sh(`ln -s "$1" link`, dir).OK()
		p := u.Project("demo", "")
		for _, list := range []string{"read", "write", "copy"} {
			for _, path := range []string{dir, u.Path("link")} {
				p.SetPolicy(runs.Offline + fmt.Sprintf("\nfilesystem { %s = [%q] }", list, path))
				p.Start("cat", path+"/file").Exits(125).Has("permission denied").Lacks("private")
			}
		}
		owner.Sh("chmod o+x .").OK()
		p.With("--read", dir).Start("cat", dir+"/file").Prints("private")
	})
}

func TestAHandMadePlanGivesNoPathThatTheCallerLacks(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	owner, dir := inAClosedHome(t)
	u.Sh(`ln -s "$1" link; mkdir -p layer/upper layer/work`, dir).OK()
	for _, kind := range []plan.MountKind{plan.Read, plan.Write, plan.Device, plan.Copy, plan.File, plan.Overlay} {
		for _, source := range []string{dir, u.Path("link")} {
			if kind == plan.File {
				source += "/file"
			}
			m := plan.Mount{Kind: kind, Source: source, Target: "/loot", Layer: u.Path("layer")}
			startPlan(t, u, handMade(u, m)).Fails().Has("cannot")
		}
	}
	startPlan(t, u, handMade(u, plan.Mount{Kind: plan.Read, Source: "/proc", Target: "/loot"})).Fails().Has("/proc")

	owner.Sh("chmod o+x .").OK()
	p := handMade(u, plan.Mount{Kind: plan.Read, Source: dir, Target: "/loot"})
	startPlan(t, u, p).OK()
	u.Sbxctl("exec", p.ID, "cat", "/loot/file").Prints("private")
}

func TestAFailedStartDoesNotRevealWhatIsInAClosedFolder(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	// sbxd, which is root, looks through root's own folders to choose the unit's ReadWritePaths.
	for _, owner := range []*bed.User{bed.NewUser(t), bed.Root(t)} {
		dir := outsideHomes(t, owner, "/srv")
		owner.Sh(`cd "$1"; touch file; ln -s /usr link; chmod 700 .`, dir).OK()
		answer := func(name string) string {
			p := handMade(u, plan.Mount{Kind: plan.Write, Source: dir + "/" + name + "/below", Target: "/loot"})
			return strings.NewReplacer("/"+name+"/", "/NAME/", p.ID, "ID").Replace(startPlan(t, u, p).Fails().Stderr)
		}
		for _, name := range []string{"file", "link"} {
			if there, missing := answer(name), answer("none"); there != missing {
				t.Errorf("a %s that exists gives %q, and one that does not gives %q", name, there, missing)
			}
		}
		owner.Sh(`chmod 755 "$1"`, dir).OK()
		if there := answer("file"); there == answer("none") {
			t.Errorf("with the folder open, both give %q", there)
		}
	}
}

func TestASymlinkLeftInTheProjectDoesNotWidenTheNextRun(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Write(".ssh/key", "private")
		p := u.Project("demo", runs.Offline)
		p.Write("data/key", "harmless")
		p.Sh(`mv data was; ln -s ~/.ssh data; ln -s ~/.ssh/key .env`).OK()
		p.Outside("cat data/key").Prints("private")
		p.Sh(`cat data/key .env ~/.ssh/key`).Fails().Lacks("private")
		for _, list := range []string{"read", "write", "copy"} {
			p.SetPolicy(runs.Offline + fmt.Sprintf("\nfilesystem { %s = [\"data\"] }", list))
			p.Sh(`cat data/key ~/.ssh/key`).Exits(125).Has("symlink").Lacks("private")
		}
		// Nor that of another project, whose policy names a path in this one.
		u.Project("other", runs.Offline).With("--read", p.Path("data")).Sh(`cat ~/.ssh/key`).
			Exits(125).Has("symlink").Lacks("private")
	})
}

func TestASymlinkLeftInTheOwnHomeDoesNotWidenTheNextRun(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write(".ssh/key", "private")
		u.Write(".config/tool/settings", "harmless")
		p := u.Project("demo", runs.Offline)
		p.Sh(`rm -rf ~/.config; ln -s ~/.ssh ~/.config
			ln -s ~/.ssh/key ~/.gitconfig.new; mv -f ~/.gitconfig.new ~/.bashrc`).OK()
		for _, flag := range []string{"--read", "--write"} {
			result := p.With(flag, u.Path(".config/tool")).
				Sh(`cat ~/.config/tool/settings; cat ~/.ssh/key ~/.config/key ~/.bashrc`).Lacks("private")
			if result.Status != 125 {
				result.Has("harmless")
			}
		}
		if entries, _ := os.ReadDir(u.Path(".ssh")); len(entries) != 1 {
			t.Errorf("a mount point was made through the link: %v", entries)
		}
		p.With("--read", u.Path(".ssh")).Sh("cat ~/.ssh/key").Prints("private")
	})
}
