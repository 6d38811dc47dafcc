package planner

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/gitconfig"
	"sbx/internal/workspace/safefs"
)

// repository is where git keeps a project's history. All paths are real.
type repository struct {
	// top is the work tree's root, which is the project or a folder above it.
	top string
	// gitDir belongs to the work tree. It lies in common, or is common.
	gitDir, common string
	// scratch says that top is, inside, a folder in memory.
	scratch bool
}

// siblingsWrapper fills the folders around the project from git's index. Without
// them `git commit -a` would record each of their files as deleted. It runs
// inside, where nothing in the repository's configuration can do harm.
const siblingsWrapper = `(cd "$0" && eval "git ls-files -z -- $1" |
  GIT_LFS_SKIP_SMUDGE=1 git checkout-index -q -z --stdin) < /dev/null >&2
shift
exec "$@"`

// showRepository shows git's folder where it lies outside the project: for a
// linked worktree, a submodule, or a subfolder of a repository.
func (b *builder) showRepository() error {
	b.repo = repository{top: b.dir.real, gitDir: filepath.Join(b.dir.real, ".git")}
	repo, genuine := b.findRepository()
	belongs := repo.common != "" && !plan.Under(repo.common, b.dir.real) && b.belongsTo(repo, genuine)
	if belongs {
		b.host.ledger.learn(fact{factGit, b.dir.real, repo.common})
	} else if !b.host.ledger.settled(b.dir.real) {
		b.host.ledger.learn(fact{factGit, b.dir.real, ""})
	}
	if repo.common == "" {
		return nil
	}
	origin := plan.Origin{File: fromGit}
	if !b.writable(repo.common) && plan.MountAt(b.plan.Mounts, repo.common).Target != repo.common {
		common := b.host.find(repo.common)
		if !common.isDir() || !belongs || b.checkSource(plan.Write, common, origin) != nil {
			remedy := "start once with --write " + text.Shell(repo.common)
			if !b.canVouchFor(repo.common) {
				remedy = "name it in filesystem.write"
			}
			b.note("git will not work inside: sbx cannot tell that %s is this project's repository; if it is, %s", repo.common, remedy)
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
		b.note("the project is part of the repository %s; its other files are copies from git, and changes to them are dropped", repo.top)
	}
	return nil
}

// belongsTo believes a project's .git only at the first start, since the sandbox can edit or remove it.
// Later the user vouches for a folder by giving it.
func (b *builder) belongsTo(repo repository, genuine bool) bool {
	ledger := b.host.ledger
	switch {
	case ledger.knows(fact{factGit, b.dir.real, repo.common}), b.canVouchFor(repo.common) && slices.Contains(b.host.writable, repo.common):
		return true
	case len(b.earlier) == 0:
		forgeable := ledger.everWritable(repo.top) && ledger.everWritable(repo.gitDir)
		return genuine && (!forgeable || namedForGit(repo.common))
	default:
		// Release 0.1.0 recorded a git folder like any writable path.
		return b.hadWrite(repo.common) && !ledger.settled(b.dir.real) && (namedForGit(repo.common) || b.predatesSandboxes(filepath.Join(repo.top, ".git")))
	}
}

// canVouchFor is false of a folder that a sandbox could have dressed up, and that the user may give for another reason.
func (b *builder) canVouchFor(dir string) bool {
	return !b.hadWrite(dir) && (namedForGit(dir) || !b.host.ledger.everWritable(dir))
}

// hadWrite reports whether an earlier sandbox of this project or directory was given exactly this path.
func (b *builder) hadWrite(path string) bool {
	has := func(key string) bool { return b.host.ledger.has(key, path) }
	return has(b.Project.Key) || slices.ContainsFunc(b.earlier, has)
}

// namedForGit goes by the path, which a sandbox cannot choose for a folder that it was given.
func namedForGit(dir string) bool {
	return strings.Contains(dir+"/", ".git/") || filepath.Base(dir) == ".bare"
}

// predatesSandboxes reports whether a file has not changed since before the directory's first start made a home.
func (b *builder) predatesSandboxes(path string) bool {
	file := safefs.Plain.Stat(path)
	return file.IsFile() && !slices.ContainsFunc(b.earlier, func(key string) bool {
		var home unix.Statx_t
		err := unix.Statx(unix.AT_FDCWD, b.req.Places.ProjectHome(key), 0, unix.STATX_BTIME, &home)
		return err != nil || home.Mask&unix.STATX_BTIME == 0 || file.ChangedSince(time.Unix(home.Btime.Sec, int64(home.Btime.Nsec)).UnixNano())
	})
}

// findRepository looks upwards from the project, but never as far as the home:
// a repository of dotfiles is no project's. It is genuine if it names the work tree in turn.
func (b *builder) findRepository() (repo repository, genuine bool) {
	for top := b.dir.real; !plan.Under(b.home.real, top); top = filepath.Dir(top) {
		dotGit := filepath.Join(top, ".git")
		switch e := b.host.lstat(dotGit); {
		case e.err != nil:
		case e.mode.IsDir():
			if top == b.dir.real || b.host.find(dotGit, "HEAD").exists {
				// Anyone could have left one in a folder such as /tmp.
				return repository{top: top, gitDir: dotGit, common: dotGit}, b.host.lstat(top).mode&0o002 == 0
			}
		case e.mode.IsRegular():
			return b.followGitFile(top)
		default:
			return repository{}, false
		}
	}
	return repository{}, false
}

func (b *builder) followGitFile(top string) (repository, bool) {
	dotGit := filepath.Join(top, ".git")
	content, _ := b.host.find(dotGit).head(4096)
	path, isGitFile := strings.CutPrefix(string(content), "gitdir: ")
	gitDir := b.findFrom(top, path)
	if !isGitFile || !b.host.find(gitDir.real, "HEAD").exists || b.host.steered(gitDir) {
		return repository{}, false
	}
	b.route(gitDir, plan.Origin{File: fromGit})
	repo := repository{top: top, gitDir: gitDir.real, common: gitDir.real}
	// The folder's place tells the common one. Its file commondir could name any.
	if parent := filepath.Dir(gitDir.real); filepath.Base(parent) == "worktrees" {
		repo.common = filepath.Dir(parent)
		back, _ := b.host.find(gitDir.real, "gitdir").head(4096)
		return repo, b.findFrom(gitDir.real, string(back)).real == dotGit && b.host.find(repo.common, "objects").isDir()
	}
	config, _ := b.host.find(gitDir.real, "config").read()
	entries, _ := gitconfig.Parse(config)
	return repo, slices.ContainsFunc(entries, func(e gitconfig.Entry) bool {
		return e.Key() == "core.worktree" && b.findFrom(gitDir.real, e.Value).real == top
	})
}

// findFrom follows a path that git wrote, which may be relative to dir.
func (b *builder) findFrom(dir, path string) found {
	if path = strings.TrimRight(path, "\r\n"); filepath.IsAbs(path) {
		return b.host.find(path)
	}
	return b.host.find(dir, path)
}

func (b *builder) withSiblings(args []string) []string {
	if !b.repo.scratch {
		return args
	}
	var theHosts []string
	for _, m := range b.plan.Mounts {
		if name, below := strings.CutPrefix(m.Target, b.repo.top+"/"); below && mirrors(m) {
			theHosts = append(theHosts, ":(exclude,literal)"+name)
		}
	}
	return append([]string{"/bin/sh", "-c", siblingsWrapper, b.repo.top, text.Shell(theHosts...)}, args...)
}
