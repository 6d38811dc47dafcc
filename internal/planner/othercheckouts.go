package planner

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/worktree"
	"sbx/policies"
)

// This file says what a run outside the project's own directory gets of that, and of the other worktrees.

const fromOtherCheckouts = "other checkouts"

// hideOtherCheckouts keeps the project's own directory and its other worktrees from a run elsewhere, even if the policy
// or a later grant mounts a folder above them. One that the policy names itself stays.
//
// Where they are not mounted, their paths lie in the own home, which all of the project's sandboxes can write. So there
// the cover keeps one sandbox from removing another's mount point.
func (b *builder) hideOtherCheckouts() error {
	if b.Project.Main == "" {
		return nil
	}
	origin := plan.Origin{File: fromOtherCheckouts}
	own := cmp.Or(git.Top(b.dir.real), b.dir.real)
	others := []string{b.Project.Main}
	repo := b.ownRepo
	if repo.common != "" {
		b.host.history.addFact(fact{factWorktree, own, repo.common})
	} else {
		repo, _ = b.repositoryOf(b.Defined)
	}
	if repo.common != "" {
		others = []string{repo.top, b.host.find(worktree.Folder(repo.top)).real}
		for _, top := range git.Checkouts(safefs.Plain, repo.common) {
			if top+"/.git" == repo.common || isWorktreeOf(top, repo) {
				others = append(others, top)
			}
		}
	}
	slices.Sort(others)
	for _, dir := range others {
		if plan.Under(dir, own) || plan.Under(b.home.real, dir) || !b.host.find(dir).isDir() {
			continue
		}
		b.otherCheckouts = append(b.otherCheckouts, dir)
		if above := plan.MountAt(b.plan.Mounts, dir); above.Target != dir && above.Origin != origin {
			b.add(plan.Mount{Kind: plan.Temp, Target: dir, Origin: origin})
			b.pinParents(dir, origin)
		}
	}
	b.pinInOwnHome(origin)
	return nil
}

// pinInOwnHome keeps the sandbox from moving the folders of the own home that hold other sandboxes' mount points.
func (b *builder) pinInOwnHome(origin plan.Origin) {
	for dir := filepath.Dir(b.dir.real); dir != b.home.real && dir != "/"; dir = filepath.Dir(dir) {
		if !b.inOwnHome(dir) {
			continue
		}
		if !b.req.DryRun { // a pin skips a missing folder
			_ = safefs.MkdirPrivate(b.ownHome + dir[len(b.home.real):]) // PID 1 reports what is in the way
		}
		b.add(plan.Mount{Kind: plan.Pin, Target: dir, Origin: origin})
	}
}

// inOwnDir returns what a real path in the project's own directory is relative to that, for a run elsewhere.
func (b *builder) inOwnDir(path string) (rel string, found bool) {
	if main := b.Project.Main; main != "" && plan.Under(path, main) && !plan.Under(path, b.dir.real) {
		return strings.TrimPrefix(path[len(main):], "/"), true
	}
	return "", false
}

// showsOtherCheckout reports whether a mount of a real path would bring files of another checkout into view, as one for
// a folder on the caller's PATH could.
func (b *builder) showsOtherCheckout(path string) bool {
	overlaps := func(dir string) bool { return plan.Under(path, dir) || plan.Under(dir, path) }
	return !b.visible(path) && slices.ContainsFunc(b.otherCheckouts, overlaps)
}

// linkToOwnVersion makes a path in the project's own checkout lead to the same file in the run's worktree, if that has
// it. The repository's hooks are often symlinks to tracked scripts.
func (b *builder) linkToOwnVersion(path string) (linked bool) {
	rel, inCheckout := strings.CutPrefix(path, b.ownRepo.top+"/")
	version := b.repo.top + "/" + rel
	if b.ownRepo.top == "" || !inCheckout || !b.host.find(version).exists {
		return false
	}
	b.addLink(path, version, plan.Origin{File: fromOtherCheckouts})
	return true
}

// shownOfOwnDir lists the folders of the project's own directory that a run elsewhere sees, but for git's.
func (b *builder) shownOfOwnDir() (dirs []string) {
	main := b.Project.Main
	if b.visible(main) {
		return []string{main}
	}
	for _, m := range b.plan.Mounts {
		if mirrors(m) && plan.Under(m.Target, main) && !git.InGitDir(m.Target) {
			dirs = append(dirs, m.Target)
		}
	}
	return dirs
}

// alsoInOwnDir adds, for each relative pattern, the one for the project's own directory, if that can match something
// which a run elsewhere sees.
func (b *builder) alsoInOwnDir(patterns []policies.Text) []policies.Text {
	if b.Project.Main == "" {
		return patterns
	}
	all, shown := slices.Clone(patterns), len(b.shownOfOwnDir()) > 0
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern.Value) && (shown || strings.HasPrefix(pattern.Value, ".git/")) {
			pattern.Value = policies.EscapePattern(b.Project.Main) + "/" + pattern.Value
			all = append(all, pattern)
		}
	}
	return all
}

// hideSecretsInOwnDir masks the files with the names of secrets there. The monitor does so only in the run's folder.
func (b *builder) hideSecretsInOwnDir() error {
	if b.Project.Main == "" {
		return nil
	}
	var patterns []policies.Text
	source := policies.Source{Origin: plan.Origin{File: fromOtherCheckouts}}
	for _, dir := range b.shownOfOwnDir() {
		for _, name := range rules.DefaultHide {
			if !plan.Under(dir, b.dir.real) {
				pattern := policies.EscapePattern(dir) + "/" + name
				patterns = append(patterns, policies.Text{Value: pattern, Source: source})
			}
		}
	}
	own := policies.Text{Value: policies.EscapePattern(b.dir.real) + "/**"}
	return b.cover(plan.Mask, patterns, []policies.Text{own})
}
