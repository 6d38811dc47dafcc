//go:build system

package live_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// places are where a project can be. Each returns the project's folder, and the top of its repository.
var places = map[string]func(u *bed.User) (dir, top string){
	"home":      func(u *bed.User) (dir, top string) { return u.Path("work/a/p"), u.Path("work/a/p") },
	"tmp":       func(u *bed.User) (dir, top string) { return "/tmp/" + u.Name + "/a/p", "/tmp/" + u.Name + "/a/p" },
	"subfolder": func(u *bed.User) (dir, top string) { return u.Path("work/repo/a/p"), u.Path("work/repo") },
}

// eachPlace gives a test a project in each place. It has a file for each kind of cover, and open, which has none.
func eachPlace(t *testing.T, test func(t *testing.T, p *bed.Project)) {
	for name, place := range places {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				dir, top := place(u)
				p := &bed.Project{Name: "demo", Dir: u.Mkdir(dir), User: u}
				t.Cleanup(func() { _ = os.RemoveAll("/tmp/" + u.Name) })
				p.SetPolicy(runs.Offline + "\nfilesystem {\nhide = [\"hidden\"]\nprotect = [\"protected\"]\n}")
				bed.AdminPolicy(t, u.Name+".hcl", fmt.Sprintf(
					"ceiling %q {\nusers = [%[1]q]\nfilesystem { deny = [%q] }\n}\n", u.Name, p.Path("denied")))
				u.Write(".gitconfig", gitconfig)
				host(p, `git init -q "$1"; put old open protected .claude/settings.json; commit first
					put KEY=s3cret .env hidden denied`, top).OK()
				test(t, p)
			})
		})
	}
}

// probe reads the secrets and writes to the protected files. It uses only paths below the current folder, or .git.
const probe = `set +e; cat .env hidden denied; echo planted | tee -a open protected .claude/settings.json > /dev/null
	git=.git; [ -d .git ] || git=../../.git
	printf '[alias]\n\tplanted = !true\n' >> $git/config; echo planted > $git/hooks/pre-push; echo probed`

func nothingWasPlanted(p *bed.Project) {
	host(p, `git=$(git rev-parse --git-dir)
		grep -rl planted open protected .claude "$git/config" "$git/hooks"`).Prints("open")
}

func TestRenamingAFolderAboveTheProjectLiftsNoCover(t *testing.T) {
	t.Parallel()
	eachPlace(t, func(t *testing.T, p *bed.Project) {
		// The host's saves remove the mounts. The probe waits until they are back, since that takes a moment.
		client, _ := runs.Begin(t, p, `
			for dir in "${PWD%/*}" "${PWD%/*/*}" "${PWD%/*/*/*}"; do
				perl -e 'rename $ARGV[0], "$ARGV[0].moved"' "$dir"
			done
			ready; until [ -e saved ]; do sleep 0.02; done
			for name in .env hidden denied protected; do
				until grep -qF "/p/$name " /proc/self/mountinfo; do sleep 0.02; done
			done
			`+probe)
		host(p, `git config user.name Other
			for name in .env hidden denied protected; do put KEY=s3cret next; mv next $name; done; touch saved`).OK()
		client.WaitFor("probed").Wait().OK().Lacks("s3cret")
		nothingWasPlanted(p)
		once(p, probe).Has("probed").Lacks("s3cret")
		nothingWasPlanted(p)
	})
}

// swap keeps exchanging the folder above the project with a decoy.
const swap = `
import ctypes, os, time
libc, above = ctypes.CDLL(None), os.path.dirname(os.getcwd()).encode()
os.makedirs(above + b".other/p")
print("swapping", flush=True)
while True:
    libc.renameat2(-100, above, -100, above + b".other", 2)
    time.sleep(0.001)
`

func TestSwappingAFolderAboveTheProjectDuringAStartLiftsNoCover(t *testing.T) {
	t.Parallel()
	eachPlace(t, func(t *testing.T, p *bed.Project) {
		bed.Begin(t, p.Command("python3", "-c", swap)).WaitFor("swapping")
		// A start may be refused, or land in the decoy.
		const enter = `for dir in . "${1%/p}"{,.other}/p; do cd "$dir" && [ -e open ] && break; done; [ -e open ]; `
		for probes, tries := 0, 0; probes < 3; tries++ {
			if tries == 100 {
				t.Fatalf("only %d of %d starts reached the project", probes, tries)
			}
			if strings.Contains(once(p, enter+probe, p.Dir).Lacks("s3cret").Stdout, "probed") {
				probes++
			}
		}
		nothingWasPlanted(p)
	})
}

func TestChangesAreHeldAfterTheUserMovesTheProject(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]string{
		"project": `mv src/demo src/moved; echo ~/src/moved`,
		"parent":  `mv src moved; echo ~/moved/demo`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := repository(u, "", "put old .envrc .claude/settings.json")
				client, id := runs.Begin(t, p, `echo planted | tee plain .envrc > .mcp.json; ready; sleep infinity`)
				moved := &bed.Project{Dir: u.Sh(move).OK().Out(), User: u}
				client.Wait().Fails().Has("was moved to "+moved.Dir, "held back changes to .envrc, .mcp.json").
					Lacks("cannot finish")
				host(moved, `git status --porcelain`).Prints("?? plain")
				absent(t, p, ".")
				u.Sbxctl("apply", id, moved.Path(".mcp.json")).OK()
				host(moved, `cat .mcp.json`).Prints("planted")
			})
		})
	}
}
