package monitor

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

const (
	// configDir is where the copies of git's configuration files appear in the sandbox.
	configDir = "/run/sbx-git/"
	// Repositories get private copies if they are at most coveredDepth levels below the project, up to maxCovered of
	// them. Mounts keep them from being removed, so the others are only monitored.
	coveredDepth = 2
	maxCovered   = 128
)

// repositories is what is known about git's folders.
type repositories struct {
	// tops holds the git folder of each checkout, and bare the git folders that are not called .git.
	tops map[string]string
	bare map[string]bool
	// awaited holds the git folders that a .git file names, with the folders above them. They may not exist yet.
	awaited map[string]bool
	// seen holds every git folder that has been watched.
	seen map[safefs.Identity]bool
	// covered holds the git folders whose hooks and configuration get private copies.
	covered map[string]bool
	// configs holds the configuration file for the folder of each copy.
	configs map[string]string
	// parsed holds the user's global configuration files, and those that they include.
	parsed map[string]*git.Config

	indexes map[string]*index
	// lastRead holds each index's entries as they were last read, and searched as indexChanged last saw them.
	lastRead, searched map[string]map[string]indexEntry
	// restaged holds the paths whose entries have changed since checkRestaged last ran.
	restaged map[string]bool
	// wasTracked holds the paths that have been in an index during the run, unless they are now the user's
	// untracked files.
	wasTracked   map[string]bool
	cache        safefs.Table
	cacheChanged bool
}

func newRepositories() repositories {
	return repositories{
		tops: map[string]string{}, bare: map[string]bool{}, covered: map[string]bool{}, configs: map[string]string{},
		parsed: map[string]*git.Config{}, indexes: map[string]*index{}, restaged: map[string]bool{},
		lastRead: map[string]map[string]indexEntry{}, searched: map[string]map[string]indexEntry{},
		wasTracked: map[string]bool{}, awaited: map[string]bool{}, seen: map[safefs.Identity]bool{},
	}
}

// gitFolders are the folders in a git folder that hold something that git runs.
var gitFolders = []string{"hooks", "modules", "worktrees", "rebase-merge", "sequencer"}

func (p *project) isGitDir(dir string) bool {
	return filepath.Base(dir) == ".git" || git.IsGitDir(git.In(p.access, dir))
}

// gitDirOf returns the nearest git folder above a path, and the rest of the path.
func (p *project) gitDirOf(path string) (gitDir, name string) {
	for dir := filepath.Dir(path); dir != "/" && p.inGit(dir); dir = filepath.Dir(dir) {
		if p.isGitDir(dir) {
			return dir, path[len(dir)+1:]
		}
	}
	return "", ""
}

// inGit reports whether a path is, or lies in, a git folder of any name.
func (p *project) inGit(path string) bool { return git.InGitDir(path) || p.inBareRepository(path) }

func (p *project) inBareRepository(path string) bool {
	for ; path != "/" && len(p.repos.bare) > 0; path = filepath.Dir(path) {
		if p.repos.bare[path] {
			return true
		}
	}
	return false
}

// entersGit reports whether a scan goes into a folder in a git folder.
func (p *project) entersGit(dir string) bool {
	_, name := p.gitDirOf(dir)
	first, _, _ := strings.Cut(name, "/")
	return filepath.Base(dir) == ".git" || name == "" || slices.Contains(gitFolders, first) || p.isGitDir(dir)
}

// gitFile recognizes the files that can make git run a program, and those that can send it to other such files.
func (p *project) gitFile(path string) (g guarded, found bool) {
	g.Protection = rules.Protection{Level: rules.Strict, Root: path}
	if filepath.Base(path) == ".git" {
		g.gitDir, g.name = path, ".git"
		return g, !p.access.Stat(path).IsDir() && !p.rules.Excepted(path)
	}
	g.gitDir, g.name = p.gitDirOf(path)
	first, rest, _ := strings.Cut(g.name, "/")
	if first == "modules" || first == "worktrees" {
		// git may later make a repository of this folder, and keep what is in it.
		below := filepath.Base(path)
		if _, hook, inHooks := strings.Cut(rest, "/hooks/"); inHooks {
			below = "hooks/" + hook
		}
		if strings.HasSuffix(rest, "/"+below) && git.Runs(below) {
			g.gitDir, g.name = strings.TrimSuffix(path, "/"+below), below
			first, _, _ = strings.Cut(below, "/")
		}
	}
	if first == "hooks" {
		g.Root = g.gitDir + "/hooks"
	}
	isPointer := g.name == "gitdir" && p.repos.covered[g.gitDir]
	leadsAway := slices.Contains(gitFolders, first) && p.access.Stat(path).IsLink()
	sample := first == "hooks" && p.coverOf(path) != ""
	return g, g.name != "" && (git.Runs(g.name) || isPointer || leadsAway || sample) && !p.rules.Excepted(path)
}

func (g guarded) isConfig() bool { return g.name == "config" || g.name == "config.worktree" }

// getsCover reports whether one of git's files gets a mount in a covered repository.
func (g guarded) getsCover() bool {
	return g.isConfig() || slices.Contains([]string{"hooks", "commondir", "gitdir", ".git"}, g.name)
}

// targetLevel is the protection of what one of git's files leads to if it is a symlink.
func (g guarded) targetLevel() rules.Level {
	if g.name == ".git" {
		return rules.None // that folder is examined as a repository
	}
	if strings.HasPrefix(g.name, "hooks") {
		return rules.Default
	}
	return rules.Strict
}

// noticeRepository learns of repositories and of changes to their indexes. It returns what must be examined next.
func (p *project) noticeRepository(c change) []change {
	dir, name := filepath.Dir(c.path), filepath.Base(c.path)
	if !p.rules.InRoots(c.path) {
		return nil
	}
	switch name {
	case ".git":
		return p.noticeCheckout(dir, c.by)
	case "HEAD", "objects", "refs", "commondir", "worktrees":
		return p.noticeGitDir(dir, c.by)
	case "gitdir":
		p.checkWorktree(dir, c.by)
	case "index", "config", "config.worktree":
		var more []change
		for _, top := range sortedKeys(p.repos.tops) {
			if gitDir := p.repos.tops[top]; name == "index" && gitDir == dir && c.by != earlier {
				more = append(more, p.indexChanged(top, c.by)...)
			} else if name != "index" && plan.Under(gitDir, dir) && p.trustsConfig(c) {
				more = append(more, p.protectConfigured(gitDir, top)...)
			}
		}
		return more
	}
	return nil
}

// trustsConfig reports whether a change during the run to a configuration is the user's.
func (p *project) trustsConfig(c change) bool {
	return c.by == host || c.by == unknown && p.covers[c.path].config && !p.plan.Nested
}

func (p *project) noticeGitDir(dir string, by author) []change {
	if p.repos.bare[dir] || filepath.Base(dir) == ".git" || !p.isGitDir(dir) {
		return nil
	}
	p.repos.bare[dir] = true
	p.noteSeen(dir)
	above, name := p.gitDirOf(dir)
	isSubmodule := p.repos.covered[above] && strings.HasPrefix(name, "modules/")
	if p.starting(by) && (isSubmodule || slices.Contains(p.rules.Found.Roots, dir)) {
		p.coverRepository(dir)
	}
	more := p.scanAlong(dir, by)
	if by.byUser() {
		more = append(more, p.protectConfigured(dir, dir)...) // it may have no checkout
	}
	return more
}

func (p *project) noteSeen(gitDir string) {
	if p.phase == running {
		p.repos.seen[p.access.Identify(gitDir)] = true
	}
}

// starting reports whether a change comes from the first scan.
func (p *project) starting(by author) bool { return by == earlier && p.scanner.first }

func (p *project) coverRepository(gitDir string) {
	if len(p.repos.covered) < maxCovered && p.writable(gitDir) && p.rules.Protected(gitDir).Level == rules.None {
		p.repos.covered[gitDir] = true
	}
}

func (p *project) noticeCheckout(top string, by author) (more []change) {
	dot, _ := resolve(top + "/.git")
	gitDir := dot
	if !p.access.Stat(dot).IsDir() {
		gitDir = git.Pointer(p.access, dot, "gitdir: ", top)
	}
	if gitDir == p.repos.tops[top] && by != earlier || !p.rules.InRoots(gitDir) {
		if gitDir == "" {
			delete(p.repos.tops, top)
		}
		if p.starting(by) && slices.Contains(p.rules.Found.Roots, top) {
			p.repos.covered[top+"/.git"] = true
		}
		return nil
	}
	known := p.repos.tops[top] == gitDir
	p.repos.tops[top] = gitDir
	if known {
		return nil
	}
	p.noteSeen(gitDir)
	if gitDir != dot {
		for dir := gitDir; p.rules.InRoots(dir) && dir != "/"; dir = filepath.Dir(dir) {
			p.repos.awaited[dir] = true
			p.watch(dir)
		}
	}
	common := git.CommonDir(p.access, gitDir)
	own := plan.Under(p.rules.Dir, top) || slices.Contains(p.rules.Found.Roots, top)
	rel := p.rules.Rel(top)
	near := plan.Under(top, p.rules.Dir) && strings.Count(rel, "/") < coveredDepth && !rules.InDependencies(rel)
	if p.starting(by) && (own || near && gitDir == dot) {
		p.coverRepository(common)
		p.coverRepository(gitDir)
		p.repos.covered[top+"/.git"] = p.repos.covered[top+"/.git"] || own
	}
	for _, dir := range slices.Compact([]string{common, gitDir}) {
		if dir != top+"/.git" && p.rules.InRoots(dir) {
			more = append(more, p.noticeGitDir(dir, by)...)
		}
	}
	if by.byUser() {
		more = append(more, p.protectConfigured(gitDir, top)...)
	}
	return append(more, p.indexChanged(top, by)...)
}

// checkWorktree makes a linked worktree's git folder read-only if the sandbox cannot see its files. `git worktree
// prune` would delete that folder.
func (p *project) checkWorktree(dir string, by author) {
	top := filepath.Dir(git.Pointer(p.access, dir+"/gitdir", "", dir))
	_, covered := p.covers[dir]
	covered = covered || p.coverOf(dir) != ""
	if covered || by == sandbox || p.plan.Review || filepath.Base(filepath.Dir(dir)) != "worktrees" || top == "." {
		return
	}
	// The sandbox's own worktree, in its home or its /tmp, does not exist on the host.
	if !p.writable(dir) || by == unknown && !safefs.Plain.Stat(top).Exists() || p.inOwnHome(top) != "" {
		return
	}
	above := p.coverOf(filepath.Dir(top))
	if p.writable(top) && (above == "" || p.covers[top].Kind == plan.Write) {
		return
	}
	m := plan.Mount{Kind: plan.Read, Source: dir, Target: dir, Origin: originProtect, Lenient: true}
	p.covers[dir] = cover{Mount: m, on: p.access.Identify(dir), late: p.plan.Containers && !p.scanner.first}
	p.pinParents(dir, originProtect, "")
	p.mount(m, "")
}

// redirectConfig covers a configuration with a symlink to its copy. git follows that before it replaces the file.
func (p *project) redirectConfig(made *cover) (err error) {
	source := p.store.Path("copies", "git", strconv.Itoa(len(p.covers)))
	if p.lock() {
		if source, err = p.copies.HoldConfig(made.Target); err != nil {
			return err
		}
	}
	inside := configDir + filepath.Base(source)
	folder := plan.Mount{Kind: plan.Write, Source: source, Target: inside, Origin: originProtect}
	if p.phase <= planning {
		p.plan.Mounts = append(p.plan.Mounts, folder)
	} else if !slices.ContainsFunc(p.plan.Mounts, sameCover(folder)) {
		if p.addStashed == nil {
			return nil // the sandbox has no place for the copy, so the file is read-only
		}
		if err := p.addStashed(folder); err != nil {
			return err
		}
		p.plan.Mounts = append(p.plan.Mounts, folder)
	}
	made.Kind, made.Source = plan.Redirect, ""
	made.Data = []byte(inside + "/" + layer.ConfigName)
	made.config = true
	p.repos.configs[source] = made.Target
	p.watch(source)
	return nil
}

// mergeConfig merges a configuration with its copy.
func (p *project) mergeConfig(path string) (held bool) {
	if p.lock() {
		var err error
		held, err = p.copies.MergeConfig(path)
		p.report.problem(err)
	}
	return held
}
