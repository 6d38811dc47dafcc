package planner

import (
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// repository is where git keeps a project's history. All paths are real.
type repository struct {
	// top is the root of the work tree: the project's directory or a folder above it.
	top string
	// gitDir is the work tree's git folder. common holds the objects and refs, and is or contains gitDir.
	gitDir, common string
	// scratch is true if top is a tmpfs in the sandbox.
	scratch bool
}

// siblingsWrapper fills the folders around the project from git's index. Without them, `git commit -a` would record
// each of their files as deleted. It runs in the sandbox, where the repository's configuration can do no harm.
const siblingsWrapper = `(cd "$0" && eval "git ls-files -z -- $1" |
  GIT_LFS_SKIP_SMUDGE=1 git checkout-index -q -z --stdin) < /dev/null >&2
shift
exec "$@"`

// showRepository mounts the git folder if it is outside the project, as it is for a linked worktree, a submodule or a
// subfolder of a repository.
func (b *builder) showRepository() error {
	b.repo = repository{top: b.dir.real, gitDir: filepath.Join(b.dir.real, ".git")}
	repo, genuine := b.findRepository()
	belongs := repo.common != "" && !plan.Under(repo.common, b.dir.real) && b.belongsTo(repo, genuine)
	if belongs {
		b.host.history.addFact(fact{factGit, b.dir.real, repo.common})
	}
	if repo.common == "" {
		b.noteOtherRepositories()
		return nil
	}
	origin := plan.Origin{File: fromGit}
	if !b.writable(repo.common) && plan.MountAt(b.plan.Mounts, repo.common).Target != repo.common {
		common := b.host.find(repo.common)
		if !common.isDir() || !belongs || b.checkSource(plan.Write, common, origin) != nil {
			remedy := "start once with --write " + text.Shell(repo.common)
			if !b.writeProvesRepository(repo.common) {
				remedy = "name it in filesystem.write"
			}
			b.noteNoGit("sbx cannot tell whether %s is this project's repository; if it is, %s", repo.common, remedy)
			return nil
		}
		b.show(plan.Write, common, origin)
	}
	b.repo = repo
	if repo.top != b.dir.real && !b.visible(repo.top) {
		b.repo.scratch = true
		b.add(plan.Mount{Kind: plan.Temp, Target: repo.top, Origin: origin})
		if filepath.Dir(repo.gitDir) != repo.top {
			b.generate(filepath.Join(repo.top, ".git"), fromGit, []byte("gitdir: "+repo.gitDir+"\n"))
		}
		b.note("the project is part of the repository %s; "+
			"its other files are copies from git, and changes to them are discarded", repo.top)
	}
	return nil
}

// belongsTo reports whether repo is the project's repository. It trusts the project's .git only at the first start,
// because a sandbox can edit or remove it afterwards. From then on, the user accepts another git folder by making it
// writable.
func (b *builder) belongsTo(repo repository, genuine bool) bool {
	history := b.host.history
	switch {
	case history.hasFact(fact{factGit, b.dir.real, repo.common}) || repo.common == b.ownRepo.common:
		return true
	case b.writeProvesRepository(repo.common) && slices.Contains(b.host.writable, repo.common):
		return true
	case len(b.earlier) > 0:
		return false
	}
	forgeable := history.everWritable(repo.top) && history.everWritable(repo.gitDir)
	return genuine && (!forgeable || namedForGit(repo.common))
}

// writeProvesRepository reports whether making dir writable shows that the user means it as the repository. It does not
// if a sandbox could have made dir look like one, because the user may want it writable for another reason.
func (b *builder) writeProvesRepository(dir string) bool {
	return !b.hadWrite(dir) && (namedForGit(dir) || !b.host.history.everWritable(dir))
}

// hadWrite reports whether an earlier sandbox of this project or directory could write to exactly this path.
func (b *builder) hadWrite(path string) bool {
	has := func(key string) bool { return b.host.history.has(key, path) }
	return has(b.Project.Key) || slices.ContainsFunc(b.earlier, has)
}

// namedForGit reports whether a path looks like that of a git folder. A sandbox cannot choose the path of a folder that
// it was given.
func namedForGit(dir string) bool {
	return strings.Contains(dir+"/", ".git/") || filepath.Base(dir) == ".bare"
}

// findRepository searches upwards from the project. It stops below the home, because a dotfiles repository there does
// not belong to any project. genuine is true if the repository also points back to the work tree.
func (b *builder) findRepository() (repo repository, genuine bool) {
	for top := b.dir.real; !plan.Under(b.home.real, top); top = filepath.Dir(top) {
		dotGit := filepath.Join(top, ".git")
		switch e := b.host.lstat(dotGit); {
		case e.err != nil:
		case e.mode.IsDir():
			if top == b.dir.real || b.host.find(dotGit, "HEAD").exists {
				// Anyone could have created a .git in a world-writable folder such as /tmp.
				genuine = b.host.lstat(top).mode&0o002 == 0
				return repository{top: top, gitDir: dotGit, common: dotGit}, genuine
			}
		default:
			return b.followDotGit(top)
		}
	}
	return repository{}, false
}

// pointedTo returns the path in the .git of top, if that is a file or a symlink.
func (b *builder) pointedTo(top string) string {
	dotGit := filepath.Join(top, ".git")
	if target := b.host.lstat(dotGit).target; target != "" {
		return target
	}
	content, _ := b.host.find(dotGit).head(4096)
	if path, isGitFile := strings.CutPrefix(string(content), "gitdir: "); isGitFile {
		return strings.TrimRight(path, "\r\n")
	}
	return ""
}

// followDotGit is findRepository for a work tree whose .git is a file or a symlink.
func (b *builder) followDotGit(top string) (repo repository, genuine bool) {
	dotGit := filepath.Join(top, ".git")
	path := b.pointedTo(top)
	gitDir := b.findFrom(top, path)
	if path == "" || !b.host.find(gitDir.real, "HEAD").exists || b.host.attackerControlled(gitDir) {
		return repository{}, false
	}
	b.route(gitDir, plan.Origin{File: fromGit})
	repo = repository{top: top, gitDir: gitDir.real, common: gitDir.real}
	// Derive the common folder from the path. The file commondir could have been changed to name any folder.
	if parent := filepath.Dir(gitDir.real); filepath.Base(parent) == "worktrees" {
		repo.common = filepath.Dir(parent)
		back, _ := b.host.find(gitDir.real, "gitdir").head(4096)
		pointsBack := b.findFrom(gitDir.real, string(back)).real == dotGit
		return repo, pointsBack && b.host.find(repo.common, "objects").isDir()
	}
	config, err := git.ReadConfig(safefs.Plain, b.host.find(gitDir.real, "config").real)
	if err != nil {
		return repo, false
	}
	worktree := config.Get("core", "worktree")
	return repo, worktree != "" && b.findFrom(gitDir.real, worktree).real == top
}

// findFrom follows a path that git wrote, which may be relative to dir.
func (b *builder) findFrom(dir, path string) resolved {
	path = strings.TrimRight(path, "\r\n")
	if filepath.IsAbs(path) {
		return b.host.find(path)
	}
	return b.host.find(dir, path)
}

// withSiblings wraps a command in siblingsWrapper if necessary. Paths that are mounted from the host are not filled.
func (b *builder) withSiblings(args []string) []string {
	if !b.repo.scratch {
		return args
	}
	var excluded []string
	for _, m := range b.plan.Mounts {
		if name, below := strings.CutPrefix(m.Target, b.repo.top+"/"); below && mirrors(m) {
			excluded = append(excluded, ":(exclude,literal)"+name)
		}
	}
	return append([]string{"/bin/sh", "-c", siblingsWrapper, b.repo.top, text.Shell(excluded...)}, args...)
}
