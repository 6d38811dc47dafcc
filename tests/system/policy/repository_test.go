//go:build system

package policy_test

import (
	"os"
	"strings"
	"testing"

	"sbx/tests/bed"
)

const (
	widening = "project {\n  filesystem {\n    read = [\"~/notes\"]\n    hide = [\"private\"]\n  }\n}\n"
	readNote = "cat ~/notes/a"
)

func TestACloneGetsNothingUntilItIsTrusted(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write("notes/a", "note")
		p := u.Project("demo", "")
		p.Write("private", "private")
		p.Sh("cat private").OK() // the control
		p.Write(".sbx.hcl", widening)
		p.Sh("cat private").Fails()
		p.Sh(readNote).Fails().Has("sbxctl trust demo")

		term := u.Terminal()
		term.Type(`sbxctl trust demo; echo status $?; sbxctl trust demo`)
		term.WaitFor("[y/N]")
		term.WaitFor(u.Path("notes")[len(u.Home):])
		term.Type("")
		term.WaitFor("status 1")
		p.Sh(readNote).Fails()
		// Keys that are typed before the second prompt are discarded.
		bed.Eventually(t, "the second prompt", func() bool { return strings.Count(term.Screen(), "[y/N]") == 2 })
		term.Type("y")
		term.WaitFor("It is trusted")
		p.Sh(readNote).Prints("note")

		p.Write(".sbx.hcl", widening+"# pulled\n")
		p.Sh(readNote).Fails()
	})
}

func TestAnAgentGainsNothingByTheRepositorysFile(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write("notes/a", "note")
		p := u.Project("demo", `filesystem { unprotect = [".sbx.hcl"] }`)
		p.Write("private", "private")
		p.Sh(`printf %s "$1" > .sbx.hcl || true; printf %s "$1" > control`, widening).OK()
		p.Sh(readNote).Fails()
		if p.Read("control") != widening || u.Exists(p.Path(".sbx.hcl")) {
			t.Fatal("the planted file is still there, or the probe cannot write")
		}
		p.Write(".sbx.hcl", widening)
		p.Sh(`echo 'project {}' > .sbx.hcl || true; rm -f .sbx.hcl || true; mv .sbx.hcl gone || true`).OK()
		p.Sh("cat private").Fails()
	})
}

func TestACloneCannotHideFilesOutsideItself(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		rules := u.Write("rules/managed", "rules")
		p := u.Project("demo", `filesystem { read = ["~/rules"] }`)
		bed.Check(t, os.Symlink(rules, p.Path("file")))
		bed.Check(t, os.Symlink("../../rules", p.Path("folder")))
		p.Write(".sbx.hcl", `project {
  filesystem {
    hide = ["~/rules/managed", "../../rules/*", "{../..,x}/rules/managed", "file", "folder/managed", "folder/*"]
  }
}`)
		p.Start("cat", rules).Prints("rules")
		u.Sbxctl("trust", "--yes", "demo").OK()
		p.Start("cat", rules).Fails() // the control
	})
}

func TestAFullDiskLeavesThePolicyIntact(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	root := bed.Root(t)
	config := u.Mkdir(".config")
	root.Sh(`mount -t tmpfs -o size=64k,uid="$2" small "$1"`, config, u.Name).OK()
	t.Cleanup(func() { root.Run("umount", config) })
	p := u.Project("demo", "# mine")
	before := u.Read(p.PolicyFile())
	u.Sh(`cat /dev/zero > .config/fill`).Fails()
	u.Sbxctl("allow", "demo", "new.example").Exits(1).Has("no space left", "unchanged")
	if after := u.Read(p.PolicyFile()); after != before {
		t.Fatalf("the policy is now %q", after)
	}
	u.Sh(`rm .config/fill; sbxctl allow demo new.example; cat "$1"`, p.PolicyFile()).OK().
		Has("# mine", `"new.example"`)
}
