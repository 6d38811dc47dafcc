package review

import (
	"maps"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
)

// ApplyAsBranch creates a branch at the sandbox's HEAD. It does not touch the work tree, so it cannot conflict.
func (h *Held) ApplyAsBranch(name string) error {
	if err := h.mustHaveEnded("apply"); err != nil {
		return err
	}
	if h.overlay == nil {
		return fail.New(fail.NotFound, "%s has no layer with commits", h.id).
			WithHint("--branch is for a run with --review")
	}
	if err := h.mustBeInPlace(); err != nil {
		return err
	}
	access := h.layer.Access()
	gitDir := git.Dir(access, git.Top(h.rules.Dir))
	common := git.CommonDir(access, gitDir)
	head := h.sandboxHead(gitDir, common)
	host, err := git.ReadRefs(git.OnDisk(access, common))
	if head == "" || err != nil {
		return fail.New(fail.NotFound, "cannot find the commit that %s had checked out", h.id).
			WithHint("--branch needs a repository that the host has")
	}
	ref := "refs/heads/" + name
	if !git.ValidRef(ref) || name == "HEAD" || name[0] == '-' {
		return fail.New(fail.Failed, "%q cannot name a branch", name).WithHint("choose a name such as try-1")
	}
	if host[ref] != "" && host[ref] != head {
		return fail.New(fail.Failed, "the branch %s exists already", name).WithHint("choose another name")
	}
	host[ref] = head
	if other := host.Clashes()[ref]; other != "" {
		return fail.New(fail.Failed, "git cannot have both %s and %s", ref, text.Line(other)).
			WithHint("choose another name")
	}
	var objects []*Item
	for i, item := range h.Items {
		if item.Protected == "" && strings.HasPrefix(item.Path, common+"/objects/") && item.New.Exists() {
			objects = append(objects, &h.Items[i])
		}
	}
	if err = h.write(objects, &Applied{}); err == nil {
		err = git.UpdateRefs(access, common, []git.RefUpdate{{Name: ref, New: head}})
	}
	if err != nil {
		return unfinished(h.id, err)
	}
	return nil
}

// sandboxHead returns the commit that the sandbox had checked out, or "".
func (h *Held) sandboxHead(gitDir, common string) string {
	if !h.rules.InRoots(common) {
		return ""
	}
	refs, err := h.overlay.Refs(common)
	own, ownErr := h.overlay.Refs(gitDir)
	if err != nil || ownErr != nil {
		return ""
	}
	maps.Copy(refs, own)
	return refs.Resolve("HEAD")
}
