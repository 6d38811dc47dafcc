package monitor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// repository is a git repository that a script has filled.
func repository(t testing.TB, script string) (dir string, places paths.User) {
	t.Helper()
	home := paths.Real(t.TempDir())
	cmd := exec.Command("bash", "-ec", "git init -q demo; cd demo\n"+script)
	cmd.Dir = home
	cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return home + "/demo", paths.ForUser(home, func(string) string { return "" })
}

func planFor(dir string, rules plan.Guard) *plan.Plan {
	return &plan.Plan{
		ID: plan.NewID(), Project: plan.Project{Name: "demo", Key: "demo", Dir: dir}, Guard: rules,
		Mounts: []plan.Mount{{Kind: plan.Write, Source: dir, Target: dir}},
	}
}

// unmounted stands in for the covers of a sandbox that was never started.
type unmounted struct{ planned }

func (unmounted) Targets() []string    { return nil }
func (unmounted) Remount(string) error { return nil }

// begin starts a monitor that has no events, and so polls.
func begin(t testing.TB, p *plan.Plan) *Monitor {
	t.Helper()
	abort := func(err error) { t.Error(err) }
	covers := unmounted{planned{&plan.Plan{}}}
	m, err := Begin(p, Sandbox{Covers: covers, Group: -1, Flag: func(string) {}, Abort: abort})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func mountsBelow(p *plan.Plan) (list []string) {
	for _, m := range p.Mounts {
		if rel, below := strings.CutPrefix(m.Target, p.Project.Dir+"/"); below {
			list = append(list, rel+" "+string(m.Kind))
		}
	}
	slices.Sort(list)
	return list
}

func TestPrepareCoversAndPins(t *testing.T) {
	dir, places := repository(t, `mkdir -p a/b/c node_modules/x .vscode .idea/work/.git
		touch .env .env.example .env.test .env.prod a/b/.env a/b/c/.env a/b/c/k.pem node_modules/x/.env .envrc Makefile
		ln -s /etc/passwd .env.planted`)
	want := []string{
		".env file", ".env.prod mask", ".envrc write",
		".git pin", ".git/config redirect", ".git/hooks write", ".idea write", "Makefile write",
		"a pin", "a/b pin", "a/b/.env file", "a/b/c pin", "a/b/c/.env file", "a/b/c/k.pem mask",
	}
	for _, dryRun := range []bool{true, false} {
		p := planFor(dir, plan.Guard{
			Hide:          []string{"**/*.pem", "later"},
			Reveal:        []string{".env.test", ".env.prod"},
			AlwaysHide:    []string{".env.prod"},
			Protect:       []string{"./Makefile"},
			Unprotect:     []string{".vscode/", ".envrc"},
			AlwaysProtect: []string{".envrc"},
		})
		if _, err := Prepare(p, places, Options{DryRun: dryRun}); err != nil {
			t.Fatal(err)
		}
		got := slices.DeleteFunc(mountsBelow(p), func(s string) bool { return strings.HasPrefix(s, ".idea/work") })
		if !slices.Equal(got, want) {
			t.Errorf("dry run %t:\n got %q\nwant %q", dryRun, got, want)
		}
		if safefs.Plain.Stat(places.State).Exists() == dryRun {
			t.Errorf("dry run %t: the state folder is wrongly there or missing", dryRun)
		}
	}
}

func TestADamagedStoreLosesNoHeldChange(t *testing.T) {
	dir, places := repository(t, `mkdir .vscode; echo host > .vscode/tasks.json; echo secret > .env`)
	store := layer.StoreOf(places, "demo")
	for round := range 2 {
		p := planFor(dir, plan.Guard{})
		notes, err := Prepare(p, places, Options{})
		if err != nil || !slices.Contains(mountsBelow(p), ".env file") {
			t.Fatal(err, mountsBelow(p))
		}
		if saved, _ := filepath.Glob(store.Path("replaced", "*", dir, ".vscode/tasks.json")); round > 0 {
			data, _ := os.ReadFile(strings.Join(saved, ""))
			if string(data) != "agent" || !strings.Contains(strings.Join(notes, ""), saved[0]) {
				t.Errorf("%q has %q, and the notes are %q", saved, data, notes)
			}
		}
		damaged := []string{
			"copies/tree" + dir + "/.vscode/tasks.json", "copies/table", "folders", "indexes", historyFile,
		}
		for _, name := range damaged {
			if err := os.WriteFile(store.Path(name), []byte("agent"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestHooksAreProtectedHoweverTheConfigurationNamesThem(t *testing.T) {
	const hooksPath = `printf '[core]\nhooksPath = my hooks\n'`
	for name, script := range map[string]string{
		"plainly":                hooksPath + ` >> .git/config`,
		"after a NUL":            `printf '# \0\n' >> .git/config;` + hooksPath + ` >> .git/config`,
		"after a lone CR":        `printf '[core]\rhooksPath = my hooks\n' >> .git/config`,
		"continued at the end":   `printf '[core] hooksPath = my hooks\\' >> .git/config`,
		"with a tab, in old git": `printf '[core] hooksPath = my\thooks' >> .git/config`,
		"after a key with no section": `{ echo a = b;` + hooksPath + `; } > ../inc
			git config include.path ../../inc`,
		"in a symlinked include": hooksPath + ` > ../inc; ln -s inc ../link; git config include.path ../../link`,
		"after empty includes": `git config include.path /dev/null; git config --add include.path missing
			` + hooksPath + ` >> .git/config`,
		"ten includes deep": `git config include.path ../../1; ` + hooksPath + ` > ../10
			for n in {1..9}; do echo "[include] path = $((n+1))" > ../$n; done`,
	} {
		dir, places := repository(t, "mkdir 'my hooks'\n"+script)
		p := planFor(dir, plan.Guard{})
		if _, err := Prepare(p, places, Options{}); err != nil || !slices.Contains(mountsBelow(p), "my hooks write") {
			t.Errorf("%s: got %q, %v", name, mountsBelow(p), err)
		}
	}
}

func TestAConfigurationThatCannotBeReadStopsTheStart(t *testing.T) {
	const setup = `git config include.path ../shared; touch shared; git init -q nested
		git init -q --bare .git/modules/sub`
	for file, damage := range map[string]string{
		".git/config":             `echo '[broken' >> "$file"`,
		".git/config.worktree":    `printf '[core "hookspath\0"]\nx = hooks\n' > "$file"`,
		".git/modules/sub/config": `echo 'a b' >> "$file"`,
		"nested/.git/config":      `yes '#' | head -c 2M >> "$file"`,
		"shared":                  `rm "$file"; mkfifo "$file"`,
	} {
		for _, review := range []bool{false, true} {
			prepare := func(script string) error {
				dir, places := repository(t, script)
				p := planFor(dir, plan.Guard{})
				p.Review = review
				// This is a dry run, since the test's folder may not support a layer.
				_, err := Prepare(p, places, Options{DryRun: review})
				return err
			}
			if err := prepare(setup); err != nil {
				t.Fatalf("the control: %v", err)
			}
			failure := fail.From(prepare(setup + "\nfile=" + file + "\n" + damage))
			if failure == nil || !strings.Contains(failure.Cause, "/demo/"+file+":") || failure.Hint == "" {
				t.Errorf("%s, review %t: got %+v, want an error that names the file", file, review, failure)
			}
		}
	}
}

// BenchmarkStartAndEnd measures everything that this package adds to a run of `true`.
func BenchmarkStartAndEnd(b *testing.B) {
	for _, shape := range [][3]int{{1, 1, 10}, {200, 1, 1000}, {20, 20, 500}, {20, 100, 100}} {
		dir, places := repository(b, "echo secret > .env")
		fill(b, dir, shape)
		for _, review := range []bool{false, true} {
			b.Run(fmt.Sprintf("%dx%dx%d/review=%t", shape[0], shape[1], shape[2], review), func(b *testing.B) {
				run := func() {
					p := planFor(dir, plan.Guard{})
					p.Review = review
					if _, err := Prepare(p, places, Options{}); err != nil {
						b.Fatal(err)
					}
					g := begin(b, p)
					if notes, _ := g.Finish(); len(notes) > 0 {
						b.Fatal(notes)
					}
				}
				for run(); b.Loop(); {
					run()
				}
			})
		}
	}
}

// fill creates two levels of folders with files in them. The files are hard links, to save disk space.
func fill(b *testing.B, dir string, shape [3]int) {
	for i := range shape[0] * shape[1] {
		folder := filepath.Join(dir, fmt.Sprint(i/shape[1]), fmt.Sprint(i%shape[1]))
		err := os.MkdirAll(folder, 0o755)
		if err == nil {
			err = os.WriteFile(folder+"/first", nil, 0o644)
		}
		for j := 1; j < shape[2] && err == nil; j++ {
			err = os.Link(folder+"/first", fmt.Sprintf("%s/file%d.go", folder, j))
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	if out, err := exec.Command("git", "-C", dir, "add", "[0-9]*").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	time.Sleep(50 * time.Millisecond) // the scan does not cache a folder that has only just changed
}
