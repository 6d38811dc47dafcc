package git

import (
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/workspace/safefs"
)

// inertKeys are settings that init, clone, submodule and worktree write, and that name no program and no path. A star
// stands for any subsection.
var inertKeys = strings.Fields(`
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase
	core.precomposeunicode core.symlinks core.autocrlf core.sparsecheckout core.sparsecheckoutcone index.sparse
	extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees
	user.name user.email commit.gpgsign pull.rebase init.defaultbranch gc.auto
	lfs.repositoryformatversion submodule.active submodule.*.active
	remote.*.fetch remote.*.mirror remote.*.tagopt remote.*.promisor remote.*.partialclonefilter remote.*.gh-resolved
	branch.*.merge branch.*.rebase branch.*.vscode-merge-base`)

// Runs reports whether a file, named relative to a git folder, can make git run a program.
func Runs(name string) bool {
	if hook, ok := strings.CutPrefix(name, "hooks/"); ok {
		return !strings.HasSuffix(hook, ".sample") || strings.Contains(hook, "/")
	}
	return slices.Contains([]string{"hooks", "config", "config.worktree", "commondir"}, name)
}

// Inert reports whether the file at from would be harmless as gitDir/name. One that cannot be read or parsed is not.
func Inert(a *safefs.Access, from, gitDir, name string) bool {
	if a.Stat(from).Linked {
		return false // a later run could change it through its other hard link
	}
	switch name {
	case "commondir":
		parent := filepath.Dir(gitDir)
		return filepath.Base(parent) == "worktrees" && Pointer(a, from, "", gitDir) == filepath.Dir(parent)
	case "config", "config.worktree":
		config, err := ReadConfig(a, from)
		dangerous := func(s Setting) bool { return !s.inert(gitDir, name) }
		return err == nil && !slices.ContainsFunc(config.Settings, dangerous)
	}
	return false
}

// InGitDir reports whether any component of an absolute path is .git.
func InGitDir(path string) bool { return strings.Contains(path+"/", "/.git/") }

// IsLinked reports whether gitDir is where git keeps the git folder of a submodule or of a linked worktree.
func IsLinked(gitDir string) bool {
	submodule := strings.Contains(gitDir, "/modules/") && InGitDir(gitDir)
	worktree := filepath.Base(filepath.Dir(gitDir)) == "worktrees"
	return (submodule || worktree) && noLinks(gitDir)
}

func (s Setting) inert(gitDir, file string) bool {
	name := s.Section + "." + s.Name
	if s.hasSubsection() {
		name = s.Section + ".*." + s.Name
	}
	switch name {
	case "remote.*.url", "submodule.*.url", "branch.*.remote":
		// A URL of the form "x::y" runs the helper x. config.worktree could redirect one of the host's remotes.
		return file == "config" && !strings.Contains(s.Value, "::") && !strings.HasPrefix(s.Value, "-")
	case "core.worktree":
		// A submodule's work tree must be an ordinary folder inside the superproject's.
		top, _, found := strings.Cut(gitDir, "/.git/modules/")
		checkout, inside := strings.CutPrefix(filepath.Join(gitDir, s.Value), top+"/")
		return found && inside && len(s.Readings()) == 1 &&
			!filepath.IsAbs(s.Value) && filepath.Clean(s.Value) == s.Value &&
			!strings.HasPrefix(checkout, ".") && !InGitDir("/"+checkout) && noLinks(top+"/"+checkout)
	}
	return slices.Contains(inertKeys, name)
}

func noLinks(path string) bool {
	return path == "/" || !safefs.Plain.Stat(path).IsLink() && noLinks(filepath.Dir(path))
}
