package review

import (
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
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
	access := h.layer.Access()
	gitDir := git.Dir(access, git.Top(h.rules.Dir))
	common := git.CommonDir(access, gitDir)
	head := h.sandboxRef(gitDir, "HEAD")
	if ref, symbolic := strings.CutPrefix(head, "ref: "); symbolic && filepath.IsLocal(ref) {
		head = h.sandboxRef(common, ref)
	}
	if !git.IsObjectName(head) || !h.rules.InRoots(common) {
		return fail.New(fail.NotFound, "cannot find the commit that %s had checked out", h.id).
			WithHint("--branch needs a repository that the host has, with its refs in files")
	}
	ref := "refs/heads/" + name
	if !validBranch(name) {
		return fail.New(fail.Failed, "%q cannot name a branch", name).WithHint("choose a name such as try-1")
	}
	if has := git.Ref(access, func(name string) string { return common + "/" + name }, ref); has != "" && has != head {
		return fail.New(fail.Failed, "the branch %s exists already", name).WithHint("choose another name")
	}
	var objects []layer.Change
	for _, item := range h.Items {
		if item.Protected == "" && strings.HasPrefix(item.Path, common+"/objects/") && item.New.Exists() {
			objects = append(objects, item.Change)
		}
	}
	if err := h.write(objects); err != nil {
		return err
	}
	if err := access.Mkdir(filepath.Dir(common + "/" + ref)); err != nil {
		return err
	}
	return access.Write(common+"/"+ref, access.Stat(gitDir+"/HEAD").Perm(), strings.NewReader(head+"\n"))
}

func validBranch(name string) bool {
	badPart := func(part string) bool { return part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") }
	if !git.PlainRef(name) || name == "HEAD" || name[0] == '-' || strings.HasSuffix(name, ".") {
		return false
	}
	return !strings.Contains(name, "..") && !strings.Contains(name, "@{") &&
		!slices.ContainsFunc(strings.Split(name, "/"), badPart)
}
