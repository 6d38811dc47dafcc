package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
)

// checkout is one worktree of a repository on the host, and what an apply would do to it.
type checkout struct {
	gitDir, common, top string
	// moves has the new value of each ref that it sees. stages is true if its index changes.
	moves  git.Refs
	stages bool
	// touched is true if anything in it changes.
	touched bool
}

// mustSuitCheckouts fails if the items would disturb a git command that the user has not finished, or leave a checkout
// with files and an index that are not those of its branch. --overwrite is no remedy for either.
func (h *Held) mustSuitCheckouts(items []*Item) error {
	if h.overlay == nil {
		return nil
	}
	for _, c := range h.checkouts(items) {
		check := h.mustStayInStep
		if !h.isSandboxed(c) {
			check = h.mustKeepBranch
		}
		if err := check(c); err != nil {
			return err
		}
	}
	return nil
}

// checkouts lists the worktrees of the project's repository, and of those in which the items change something.
func (h *Held) checkouts(items []*Item) (found []checkout) {
	access := h.layer.Access()
	gitDirs := map[string]bool{}
	if top := git.Top(h.Dir()); top != "" {
		gitDirs[git.Dir(access, top)] = true
	}
	for _, item := range items {
		gitDirs[item.GitDir] = true
	}
	delete(gitDirs, "")
	tops := map[string]string{}
	for gitDir := range gitDirs {
		if common := git.CommonDir(access, gitDir); access.Stat(common + "/index").Exists() {
			tops[common] = common // a submodule's git folder does not show where its files are
		}
	}
	for gitDir := range gitDirs {
		maps.Copy(tops, git.Checkouts(access, git.CommonDir(access, gitDir)))
	}
	for _, gitDir := range slices.Sorted(maps.Keys(tops)) {
		c := checkout{gitDir: gitDir, common: git.CommonDir(access, gitDir), top: tops[gitDir], moves: git.Refs{}}
		if !h.overlay.Survives(gitDir) || !access.Stat(c.top).Exists() {
			continue
		}
		for _, item := range items {
			ref := item.Ref
			if ref != nil && (ref.GitDir == gitDir || ref.GitDir == c.common && ref.Name != "HEAD") {
				c.moves[ref.Name] = ref.New
			}
			c.stages = c.stages || item.GitDir == gitDir && item.isIndex()
			c.touched = c.touched || item.GitDir == gitDir || item.GitDir == "" && plan.Under(item.Path, c.top)
		}
		found = append(found, c)
	}
	return found
}

// isSandboxed reports whether the sandbox could work in a checkout.
func (h *Held) isSandboxed(c checkout) bool {
	covered := h.overlay.Upper(c.top) != "" || c.top == git.Top(h.Dir())
	return covered && !h.overlay.IsUsers(c.gitDir+"/commondir")
}

// mustKeepBranch is for a checkout whose files apply does not write.
func (h *Held) mustKeepBranch(c checkout) error {
	op, _ := git.Unfinished(h.layer.Access(), c.gitDir)
	if _, moves := c.moves[op.Branch]; moves {
		return h.unfinishedError(c, op)
	}
	branch := layer.HeadOf(h.overlay.HostRefs(c.gitDir)).Branch
	if _, moves := c.moves[branch]; !moves {
		return nil
	}
	const format = "nothing was applied: the sandbox changed the branch %s, which is checked out in %s"
	return fail.New(fail.Failed, format, branchName(branch), text.Line(c.top)).
		WithHint("run `git -C %s switch --detach`, then apply again", text.Typed(c.top))
}

func (h *Held) unfinishedError(c checkout, op git.Operation) error {
	const format = "nothing was applied: your `git %s` in %s is not finished"
	return fail.New(fail.Failed, format, op.Name, text.Line(c.top)).
		WithHint("finish it or run `%s` there, then apply again; %s", op.Abort, h.branchHint())
}

func (h *Held) branchHint() string {
	return fmt.Sprintf("`sbxctl apply --branch NAME %s` takes only the commits", h.id)
}

// mustStayInStep is for a checkout that gets what the sandbox did to its files and index, on top of what the user did.
// Its HEAD must then get both sides' commits too.
func (h *Held) mustStayInStep(c checkout) error {
	refs := h.overlay.HostRefs(c.gitDir)
	maps.Copy(refs, c.moves)
	after, heads := layer.HeadOf(refs), h.overlay.Heads(c.gitDir)
	base, held, host := heads.Base, heads.Held, heads.Host
	// An operation that the sandbox found and the user has left alone is the sandbox's to go on with.
	op, unfinished := git.Unfinished(h.layer.Access(), c.gitDir)
	_, movesItsBranch := c.moves[op.Branch]
	if unfinished && (c.touched || after != host || movesItsBranch) && h.overlay.IsUsers(op.Marker) {
		return h.unfinishedError(c, op)
	}
	switch {
	case after.Commit == host.Commit && (!c.stages || held.Commit == base.Commit || held.Commit == host.Commit):
		return nil // the sandbox has no commits for this checkout
	case after.Commit == held.Commit && (host.Commit == base.Commit || host.Commit == "" || h.buildsOn(c, heads)):
		return nil // the user has none that the sandbox lacks
	case held.Branch == host.Branch && after.Commit != "" && (host.Branch != "" || base.Branch == ""):
		return nil // the branch itself is merged, or is a conflict
	}
	cause := fmt.Sprintf("the sandbox worked on %s, and you are now on %s", describe(held), describe(host))
	if _, moves := c.moves[host.Branch]; moves && after.Commit == "" {
		cause = fmt.Sprintf("the sandbox deleted %s, which you have checked out", branchName(host.Branch))
	} else if host.Branch == base.Branch {
		cause = fmt.Sprintf("the sandbox worked on %s, and you have changed %s since", describe(held), describe(host))
	}
	hint := h.branchHint()
	canReturn := held.Branch == base.Branch || h.overlay.HostRefs(c.gitDir)[base.Branch] == base.Commit
	if base.Branch != host.Branch && refs[base.Branch] != "" && canReturn {
		name := text.Typed(strings.TrimPrefix(base.Branch, git.BranchPrefix))
		hint = fmt.Sprintf("run `git switch %s` there, then apply again; %s", name, hint)
	}
	const format = "nothing was applied: the files in %s would not match their branch\n  %s"
	return fail.New(fail.Failed, format, text.Line(c.top), cause).WithHint("%s", hint)
}

// buildsOn reports whether the user has only added commits, and the sandbox's come after them.
func (h *Held) buildsOn(c checkout, heads layer.Heads) bool {
	scratch, err := h.overlay.Scratch(c.common, len(heads.Host.Commit)/2)
	if err != nil {
		return false
	}
	defer scratch.Close()
	host := heads.Host.Commit
	return scratch.Reaches(heads.Held.Commit, host) && scratch.Reaches(host, heads.Base.Commit)
}

func branchName(ref string) string { return text.Line(strings.TrimPrefix(ref, git.BranchPrefix)) }

func describe(head layer.Head) string {
	if head.Branch == "" {
		return "the commit " + git.Short(head.Commit)
	}
	return branchName(head.Branch)
}
