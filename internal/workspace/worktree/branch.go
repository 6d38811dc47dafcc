package worktree

import (
	"maps"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// origin is where a worktree's branch starts.
type origin struct {
	commit string
	isNew  bool
	// remote is set if the branch is only on that remote so far.
	remote string
}

// findOrigin chooses as `git worktree add` does: the branch, else that of a remote, else the checkout's HEAD.
func (o Order) findOrigin() (origin, error) {
	refs, err := git.ReadRefs(git.OnDisk(safefs.Plain, o.Common))
	if err != nil {
		return origin{}, err
	}
	ref := git.BranchPrefix + o.Branch
	if commit := refs.Resolve(ref); commit != "" {
		return origin{commit: commit}, nil
	}
	refs[ref] = "new"
	if other := refs.Clashes()[ref]; other != "" {
		return origin{}, fail.New(fail.Failed, "git cannot have both %s and %s", text.Line(ref), text.Line(other)).
			WithHint("choose another name")
	}
	delete(refs, ref)
	onRemotes := map[string]string{}
	for _, remote := range o.Remotes {
		if commit := refs.Resolve("refs/remotes/" + remote + "/" + o.Branch); commit != "" {
			onRemotes[remote] = commit
		}
	}
	switch remotes := slices.Sorted(maps.Keys(onRemotes)); {
	case onRemotes[o.DefaultRemote] != "":
		return origin{onRemotes[o.DefaultRemote], true, o.DefaultRemote}, nil
	case len(remotes) == 1:
		return origin{onRemotes[remotes[0]], true, remotes[0]}, nil
	case len(remotes) > 1:
		command := text.Shell("git", "-C", o.Checkout, "branch", "--track", "--", o.Branch, remotes[0]+"/"+o.Branch)
		return origin{}, fail.New(fail.Failed, "several remotes have the branch: %s", text.Names(remotes)).
			WithHint("choose one, as in `%s`", command)
	}
	if err := o.checkNewName(refs); err != nil {
		return origin{}, err
	}
	if o.GitDir != o.Common {
		own, _ := git.ReadRefs(git.OnDisk(safefs.Plain, o.GitDir)) // then HEAD names no commit
		refs["HEAD"] = own["HEAD"]
	}
	if refs.Resolve("HEAD") == "" {
		return origin{}, fail.New(fail.Failed, "%s has no commit to start the branch from", text.Line(o.Checkout)).
			WithHint("make a first commit there")
	}
	return origin{commit: refs.Resolve("HEAD"), isNew: true}, nil
}

// checkNewName refuses a name that already means a commit to git. The branch would not start there, and `git merge`
// could take the wrong one of the two.
func (o Order) checkNewName(refs git.Refs) error {
	taken := func(prefix string) bool { return refs[prefix+o.Branch] != "" }
	prefixes := []string{"", "refs/", "refs/tags/", "refs/remotes/"}
	if !git.IsObjectName(o.Branch) && !slices.ContainsFunc(prefixes, taken) {
		return nil
	}
	for _, remote := range o.Remotes {
		if name, found := strings.CutPrefix(o.Branch, remote+"/"); found && name != "HEAD" {
			return fail.New(fail.Failed, "that is the name of a remote's branch").
				WithHint("leave out the remote: --worktree %s", text.Typed(name))
		}
	}
	return fail.New(fail.Failed, "that is the name of a tag, a commit or another ref").
		WithHint("make a branch there with `git -C %s branch NAME %s`, and start with --worktree NAME",
			text.Typed(o.Checkout), text.Typed(o.Branch))
}

// setBranch creates or deletes the branch that the notes describe, if it is sbx's.
func (p *Place) setBranch(common string, exists bool) error {
	if p.notes[newBranchKey] == "" {
		return nil
	}
	// git's own locks have a short timeout, which many starts at once would reach.
	queue, err := safefs.Lock(p.store.Path(notesFolder))
	if err != nil {
		return err
	}
	defer queue.Close()
	branch, remote := p.notes[branchKey], p.notes[remoteKey]
	update := git.RefUpdate{Name: git.BranchPrefix + branch, New: p.notes[commitKey]}
	if !exists {
		update.Old, update.New, remote = update.New, "", ""
	}
	err = git.UpdateRefs(safefs.Plain, common, []git.RefUpdate{update})
	if err == nil && (p.notes[remoteKey] != "" || !exists && hasUpstream(common, branch)) {
		return git.SetUpstream(common, branch, remote)
	}
	return err
}

func hasUpstream(common, branch string) bool {
	config, err := git.ReadConfig(safefs.Plain, common+"/config")
	return err == nil && slices.ContainsFunc(config.Settings, func(s git.Setting) bool {
		return s.Key == git.Key{Section: "branch", Subsection: branch, Name: "merge"}
	})
}
