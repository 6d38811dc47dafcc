package git

import (
	"path/filepath"
	"strings"

	"sbx/internal/workspace/safefs"
)

// BranchPrefix starts the name of each branch.
const BranchPrefix = "refs/heads/"

// Checkouts maps the git folder of each of a repository's worktrees to its top.
func Checkouts(a *safefs.Access, common string) map[string]string {
	tops := map[string]string{}
	if filepath.Base(common) == ".git" {
		tops[common] = filepath.Dir(common)
	}
	names, _ := a.Names(common + "/worktrees")
	for _, name := range names {
		gitDir := common + "/worktrees/" + name
		if dotGit := Pointer(a, gitDir+"/gitdir", "", gitDir); dotGit != "" {
			tops[gitDir] = filepath.Dir(dotGit)
		}
	}
	return tops
}

// Operation is a git command that has stopped halfway.
type Operation struct {
	// Name is the command. Marker is the file or folder in which it keeps its state.
	Name, Marker string
	// Abort is the command line that gives it up.
	Abort string
	// Branch is the ref to which it will return, if HEAD does not name that.
	Branch string
}

// Unfinished returns the operation that is under way in a checkout, if there is one.
func Unfinished(a *safefs.Access, gitDir string) (op Operation, found bool) {
	has := In(a, gitDir)
	read := func(name string) string {
		data, _ := a.Read(gitDir+"/"+name, maxPointerSize) // then it says nothing
		return strings.TrimSpace(string(data))
	}
	switch {
	case has("rebase-merge"):
		op = Operation{Name: "rebase", Marker: "rebase-merge", Branch: read("rebase-merge/head-name")}
	case has("rebase-apply/applying"):
		op = Operation{Name: "am", Marker: "rebase-apply"}
	case has("rebase-apply"):
		op = Operation{Name: "rebase", Marker: "rebase-apply", Branch: read("rebase-apply/head-name")}
	case has("MERGE_HEAD"):
		op = Operation{Name: "merge", Marker: "MERGE_HEAD"}
	case has("REVERT_HEAD"):
		op = Operation{Name: "revert", Marker: "REVERT_HEAD"}
	case has("CHERRY_PICK_HEAD"):
		op = Operation{Name: "cherry-pick", Marker: "CHERRY_PICK_HEAD"}
	case has("sequencer"):
		op = Operation{Name: pickOrRevert(read("sequencer/todo")), Marker: "sequencer"}
	case has("MERGE_MSG") && has(TablesList): // the two refs above are then in the tables
		op = Operation{Name: pickOrRevert(read("MERGE_MSG")), Marker: "MERGE_MSG", Abort: "git reset --merge"}
	case has("BISECT_START"):
		branch := BranchPrefix + read("BISECT_START")
		op = Operation{Name: "bisect", Marker: "BISECT_START", Abort: "git bisect reset", Branch: branch}
	default:
		return op, false
	}
	if op.Abort == "" {
		op.Abort = "git " + op.Name + " --abort"
	}
	op.Marker = gitDir + "/" + op.Marker
	return op, true
}

func pickOrRevert(state string) string {
	if strings.HasPrefix(strings.ToLower(state), "revert ") {
		return "revert"
	}
	return "cherry-pick"
}
