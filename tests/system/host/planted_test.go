//go:build system

package host_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// The policy shows the home, so a running sandbox learns the name of verify's file before verify writes it.
func TestVerifyDoesNotUseWhatASandboxPlantsAtItsFile(t *testing.T) {
	t.Parallel()
	const plant = `import os, sys
print("watching", flush=True)
while True:
    for name in os.listdir(os.environ["HOME"]):
        if name.startswith(".sbx-verify-"):
            os.symlink(sys.argv[2], name[1:]) if sys.argv[1] == "symlink" else os.mkfifo(name[1:])
            sys.exit()`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline+"\n"+`filesystem { read = ["~"] }`)
		marker := u.Write("marker", "keep")
		for _, kind := range []string{"symlink", "fifo"} {
			// The name is taken in time nearly always, since verify has a sandbox to start first.
			bed.Eventually(t, "verify to meet the "+kind, func() bool {
				planter := bed.Begin(t, p.Command("python3", "-c", plant, kind, marker)).WaitFor("watching")
				var v verdict
				u.Run("timeout", "-sKILL", "60", "sbxctl", "verify", "--json", "--backend", u.Backend, "demo").
					Exits(1).JSON(&v)
				u.Run("cat", marker).Prints("keep")
				u.Sbxctl("stop", "demo") // it has usually ended by itself
				planter.Wait()
				return v.result("write in the project") == "skip"
			})
		}
	})
}

func TestCpDoesNotUseWhatASandboxPlanted(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline+"\n"+`filesystem { hide = ["hidden"] }`)
		key := u.Write("keys/key", "private")
		p.Write("hidden", "private")
		p.Sh(`ln -s "$1" outside.png; ln -s hidden inside.png; ln -s "${1%/*}" shots; mkfifo pipe.png
			echo plain > plain.png`, key).OK()
		id := p.Detach("sleep", "600")
		cp := func(name string) bed.Result { return p.Outside(`timeout 60 sbxctl cp "$1" "$2"`, name, id) }
		for _, name := range []string{"outside.png", "inside.png", "shots/key"} {
			p.Outside(`cat "$1"`, name).Prints("private")
			cp(name).Exits(1).Has("a sandbox could have made", "name its target")
		}
		cp("pipe.png").Exits(1).Has("not a regular file")
		u.Sbxctl("exec", id, "ls", "/tmp").Prints("")

		u.Sh(`ln -s keys/key mine; sbxctl cp mine "$2/plain.png" <(echo piped) "$1"`, id, p.Dir).OK()
		u.Sbxctl("exec", id, "sh", "-c", "cat /tmp/*").Has("private", "plain", "piped")
	})
}

func TestASandboxCannotHoldUpAnEditOfThePolicy(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", `filesystem { read = ["~/.config"] }`)
		runs.Begin(t, p, `exec 3< ~/.config/sbx/projects; flock 3; ready; sleep 600`)
		u.Run("flock", "--nonblock", ".config/sbx/projects", "true").Fails()
		u.Run("timeout", "60", "sbxctl", "allow", "demo", "pypi.example").OK()
		u.Run("cat", p.PolicyFile()).Has("pypi.example")
	})
}

func TestCheckDoesNotQuoteAFileThatARepositoryLinksTo(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", "")
	target := u.Write("target.hcl", "private = 1\n")
	u.Sbxctl("check", target).Fails().Has("private")
	p.Outside(`ln -s "$1" .sbx.hcl; sbxctl check .sbx.hcl`, target).Fails().Has("cannot be a symlink").Lacks("private")
}
