package git

import (
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/workspace/safefs"
)

// inertKeys are settings that init, clone, submodule and worktree write, and
// that name no program and no path. A star stands for a subsection.
const inertKeys = " core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase" +
	" core.precomposeunicode core.symlinks core.autocrlf core.sparsecheckout core.sparsecheckoutcone index.sparse" +
	" extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees" +
	" user.name user.email commit.gpgsign pull.rebase init.defaultbranch gc.auto lfs.repositoryformatversion submodule.active" +
	" remote.*.fetch remote.*.mirror remote.*.tagopt remote.*.promisor remote.*.partialclonefilter remote.*.gh-resolved" +
	" branch.*.merge branch.*.rebase branch.*.vscode-merge-base submodule.*.active "

// Runs reports whether a path in a git folder is one through which git can be made to run a program.
func Runs(name string) bool {
	if hook, ok := strings.CutPrefix(name, "hooks/"); ok {
		return !strings.HasSuffix(hook, ".sample") || strings.Contains(hook, "/")
	}
	return slices.Contains([]string{"hooks", "config", "config.worktree", "commondir"}, name)
}

// Inert reports whether the file at from would be harmless under this name in gitDir.
func Inert(a *safefs.Access, from, gitDir, name string) bool {
	if a.Stat(from).Linked {
		return false // a later run could change it under its other name
	}
	switch name {
	case "commondir":
		parent := filepath.Dir(gitDir)
		return filepath.Base(parent) == "worktrees" && Pointer(a, from, "", gitDir) == filepath.Dir(parent)
	case "config", "config.worktree":
		config, err := ReadConfig(a, from)
		return err == nil && !slices.ContainsFunc(config.Settings, func(s Setting) bool { return !s.inert(gitDir, name) })
	}
	return false
}

// InGitDir reports whether some part of a path is called .git.
func InGitDir(path string) bool { return strings.Contains(path+"/", "/.git/") }

// IsLinked reports whether a git folder lies where that of a submodule or of a linked worktree does.
func IsLinked(gitDir string) bool {
	return (strings.Contains(gitDir, "/modules/") && InGitDir(gitDir) || filepath.Base(filepath.Dir(gitDir)) == "worktrees") && noLinks(gitDir)
}

func (s Setting) inert(gitDir, file string) bool {
	name := s.Section + "." + s.Name
	if s.Subsection != "" {
		name = s.Section + ".*." + s.Name
	}
	switch name {
	case "remote.*.url", "submodule.*.url", "branch.*.remote":
		// "x::y" runs the helper x. A worktree's file could redirect a remote that the host has.
		return file == "config" && !strings.Contains(s.Value, "::") && !strings.HasPrefix(s.Value, "-")
	case "core.worktree":
		// A submodule's checkout lies in that of the repository which keeps it.
		top, _, found := strings.Cut(gitDir, "/.git/modules/")
		checkout, inside := strings.CutPrefix(filepath.Join(gitDir, s.Value), top+"/")
		return found && inside && !filepath.IsAbs(s.Value) && filepath.Clean(s.Value) == s.Value &&
			!strings.HasPrefix(checkout, ".") && !InGitDir("/"+checkout) && noLinks(top+"/"+checkout)
	}
	return strings.Contains(inertKeys, " "+name+" ")
}

func noLinks(path string) bool {
	return path == "/" || !safefs.Plain.Stat(path).IsLink() && noLinks(filepath.Dir(path))
}
