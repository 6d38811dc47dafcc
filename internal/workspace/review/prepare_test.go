package review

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
	"sbx/internal/model/plan"
	"sbx/internal/workspace/guard"
	"sbx/internal/workspace/safefs"
)

// project is a git repository that a script has filled.
func project(t testing.TB, script string) (dir string, places paths.User) {
	t.Helper()
	home := realPath(t.TempDir())
	cmd := exec.Command("bash", "-ec", "git init -q demo; cd demo\n"+script)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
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
	dir, places := project(t, `mkdir -p a/b/c node_modules/x .vscode .idea/work/.git
		touch .env .env.example .env.test .env.prod a/b/.env a/b/c/.env a/b/c/k.pem node_modules/x/.env .envrc Makefile
		ln -s /etc/passwd .env.planted`)
	want := []string{
		".env mask", ".env.planted redirect", ".env.prod mask", ".envrc write", ".git pin", ".git/config redirect", ".git/hooks write", ".idea write",
		"Makefile write", "a pin", "a/b pin", "a/b/.env mask", "a/b/c pin", "a/b/c/k.pem mask", "later mask",
	}
	for _, dryRun := range []bool{true, false} {
		p := planFor(dir, plan.Guard{
			Hide: []string{"**/*.pem", "later"}, Reveal: []string{".env.test", ".env.prod"}, AlwaysHide: []string{".env.prod"},
			Protect: []string{"./Makefile"}, Unprotect: []string{".vscode/", ".envrc"}, AlwaysProtect: []string{".envrc"},
		})
		if _, err := Begin(p.Project, places, false).Prepare(p, dryRun); err != nil {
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
	dir, places := project(t, `echo host > .envrc; echo secret > .env`)
	store := storeOf(places, "demo")
	for round := range 2 {
		p := planFor(dir, plan.Guard{})
		if _, err := Begin(p.Project, places, false).Prepare(p, false); err != nil || !slices.Contains(mountsBelow(p), ".env mask") {
			t.Fatal(err, mountsBelow(p))
		}
		if data, _ := os.ReadFile(store.CopyOf(dir + "/.envrc")); round > 0 && string(data) != "agent" {
			t.Errorf("the copy has %q", data)
		}
		for _, path := range []string{store.CopyOf(dir + "/.envrc"), store.Path("copies", "table"), store.Path("folders")} {
			if err := os.WriteFile(path, []byte("agent"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// BenchmarkStartAndEnd is all that this package and the guard add to a run of `true`.
func BenchmarkStartAndEnd(b *testing.B) {
	for _, shape := range [][3]int{{1, 1, 10}, {200, 1, 1000}, {20, 20, 500}, {20, 100, 100}} {
		dir, places := project(b, "echo secret > .env")
		fill(b, dir, shape)
		for _, review := range []bool{false, true} {
			b.Run(fmt.Sprintf("%dx%dx%d/review=%t", shape[0], shape[1], shape[2], review), func(b *testing.B) {
				run := func() {
					p := planFor(dir, plan.Guard{})
					p.Review = review
					if _, err := Begin(p.Project, places, false).Prepare(p, false); err != nil {
						b.Fatal(err)
					}
					g := guard.Begin(p, nil)
					g.Watch()
					if notes := g.Finish(); len(notes) > 0 {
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

// fill makes folders, folders in those, and files in those, as links to spare the disk.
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
