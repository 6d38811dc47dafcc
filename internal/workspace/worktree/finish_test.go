package worktree

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"sbx/internal/host/paths"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
)

func TestAFileThatIsSavedDuringTheRemovalStays(t *testing.T) {
	dir := paths.Real(t.TempDir())
	checkout := dir + "/shop"
	setup := exec.Command("sh", "-ec", `git init -q "$0"; cd "$0"; echo readme > README; git add README
		git -c user.name=Test -c user.email=test@example.com commit -qm first`, checkout)
	setup.Env = []string{"PATH=" + os.Getenv("PATH")}
	if output, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	place, err := Open(layer.Store(dir+"/projects/shop/review"), Folder(checkout)+"/task")
	if err != nil {
		t.Fatal(err)
	}
	defer place.Close()
	order := Order{Checkout: checkout, GitDir: checkout + "/.git", Common: checkout + "/.git", Branch: "task"}
	if err := place.Create(order); err != nil {
		t.Fatal(err)
	}
	gitDir, draft := git.LinkedDir(place.Top), place.Top+"/draft"
	if !place.release("", gitDir) {
		t.Fatal("the new worktree counts as changed")
	}
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := place.removeIfIdle(gitDir); !errors.Is(err, errUsed) {
		t.Errorf("got %v, want %v", err, errUsed)
	}
	if err := errors.Join(os.Remove(draft), place.removeIfIdle(gitDir)); err != nil { // the control
		t.Error(err)
	}
}
