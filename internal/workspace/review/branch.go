package review

import (
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
)

// Left is what the sandbox did that a branch at its HEAD does not have. Both lists are of absolute paths.
type Left struct{ Refs, Files []string }

// ApplyAsBranch creates a branch at the sandbox's HEAD. It does not touch the work tree, so it cannot conflict.
func (h *Held) ApplyAsBranch(name string) (left Left, err error) {
	if err := h.mustHaveEnded("apply"); err != nil {
		return left, err
	}
	if h.overlay == nil {
		return left, fail.New(fail.NotFound, "%s has no layer with commits", h.id).
			WithHint("--branch is for a run with --review")
	}
	if err := h.mustBeInPlace(); err != nil {
		return left, err
	}
	access := h.layer.Access()
	gitDir := git.Dir(access, git.Top(h.rules.Dir))
	common := git.CommonDir(access, gitDir)
	held := h.overlay.Heads(gitDir).Held
	head := held.Commit
	host, err := git.ReadRefs(git.OnDisk(access, common))
	if head == "" || err != nil || !h.rules.InRoots(common) || !h.overlay.Survives(common) {
		return left, fail.New(fail.NotFound, "cannot find the commit that %s had checked out", h.id).
			WithHint("--branch needs a repository that the host has")
	}
	ref := "refs/heads/" + name
	if !git.ValidRef(ref) || name == "HEAD" || name[0] == '-' {
		return left, fail.New(fail.Failed, "%q cannot name a branch", name).WithHint("choose a name such as try-1")
	}
	if host[ref] != "" && host[ref] != head {
		return left, fail.New(fail.Failed, "the branch %s exists already", name).WithHint("choose another name")
	}
	host[ref] = head
	if other := host.Clashes()[ref]; other != "" {
		return left, fail.New(fail.Failed, "git cannot have both %s and %s", ref, text.Line(other)).
			WithHint("choose another name")
	}
	var objects []*Item
	for i, item := range h.Items {
		if item.Protected == "" && strings.HasPrefix(item.Path, common+"/objects/") && !item.Old.Exists() {
			objects = append(objects, &h.Items[i])
		}
	}
	if err := h.mustBeSound(objects); err != nil {
		return left, err
	}
	if err := h.complete(common, []string{head}); err != nil {
		return left, err
	}
	if err = h.write(objects, &Applied{}); err == nil {
		err = git.UpdateRefs(access, common, []git.RefUpdate{{Name: ref, New: head}})
	}
	if err != nil {
		return left, unfinished(h.id, err)
	}
	return Left{Refs: h.otherRefs(common, held.Branch, ref), Files: h.uncommitted(gitDir, head)}, nil
}

// otherRefs lists the paths of the refs that the sandbox changed, except these branches of the repository.
func (h *Held) otherRefs(common string, branches ...string) (paths []string) {
	for _, item := range h.Items {
		ref := item.Ref
		if ref == nil || isRemote(ref.Name) || ref.Name == "HEAD" {
			continue
		}
		if ref.GitDir != common || !slices.Contains(branches, ref.Name) {
			paths = append(paths, item.Path)
		}
	}
	return paths
}

// uncommitted lists the changed files that a commit does not have as the sandbox left them. In doubt, it lists a file.
func (h *Held) uncommitted(gitDir, commit string) (paths []string) {
	access, top := h.layer.Access(), git.Top(h.Dir())
	common := git.CommonDir(access, gitDir)
	var tree git.Tree
	if scratch, err := h.overlay.Scratch(common, len(commit)/2); err == nil {
		tree = scratch.Tree(commit)
		scratch.Close()
	}
	for _, item := range h.Items {
		name, inside := strings.CutPrefix(item.Path, top+"/")
		switch {
		case item.Ref != nil, item.New.IsDir(), item.Old.IsDir() && !item.New.Exists():
		case item.isIndex() && item.GitDir == gitDir && item.Protected == "":
			for _, staged := range tree.Unlike(access, h.overlay.Upper(item.Path), len(commit)/2) {
				paths = append(paths, top+"/"+staged)
			}
		case item.Protected == "" && plan.Under(item.GitDir, common):
		case item.Protected == "" && item.GitDir != "":
			paths = append(paths, item.GitDir)
		case !inside || tree == nil || !tree.Has(access, name, h.overlay.View(item.Path)):
			paths = append(paths, item.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
