package worktree

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// maxCompared is the size of the largest file whose content is compared with git's.
const maxCompared = 64 << 20

// idleNames are all that a worktree's git folder has as long as git has only looked at things there.
var idleNames = []string{"HEAD", "FETCH_HEAD", "ORIG_HEAD", "commondir", "gitdir", "index", "logs", "refs", "reftable"}

type indexed struct {
	object     string
	mode, size uint32
	mtime      int64
}

type index struct {
	files map[string]indexed
	// digest covers what is staged, and not what git has noted of the files on disk.
	digest string
}

func readIndex(gitDir string) (index, error) {
	hashSize, err := git.HashSize(safefs.Plain, gitDir)
	if err != nil {
		return index{}, err
	}
	files, sum := map[string]indexed{}, sha256.New()
	err = git.ReadIndex(safefs.Plain, gitDir+"/index", hashSize, func(e git.IndexEntry) {
		files[string(e.Path)] = indexed{hex.EncodeToString(e.Object), e.Mode, e.Size, e.Mtime}
		fmt.Fprintf(sum, "%s\x00%x %o %d\n", e.Path, e.Object, e.Mode, e.Stage)
	})
	return index{files, hex.EncodeToString(sum.Sum(nil))}, err
}

// unchanged reports whether the worktree is as sbx made it. Any other file counts as a change, even an ignored one.
// In doubt, it says no.
func (p *Place) unchanged(gitDir string) bool {
	if gitDir == "" || git.LinkedDir(p.Top) != gitDir || !p.gitIsIdle(gitDir) {
		return false
	}
	staged, err := readIndex(gitDir)
	if err != nil || staged.digest != p.notes[indexKey] {
		return false
	}
	return p.matches("", staged.files) && len(staged.files) == 0
}

// gitIsIdle reports whether the branch is where it was, and git has no sign of a commit on it or beside it.
func (p *Place) gitIsIdle(gitDir string) bool {
	names, err := safefs.Plain.Names(gitDir)
	if err != nil || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(idleNames, name) }) {
		return false
	}
	branch, commit := git.BranchPrefix+p.notes[branchKey], p.notes[commitKey]
	own, err := git.ReadRefs(git.OnDisk(safefs.Plain, gitDir))
	shared, sharedErr := git.ReadRefs(git.OnDisk(safefs.Plain, git.CommonOfLinked(gitDir)))
	onBranch := len(own) == 1 && own["HEAD"] == git.Symbolic+branch
	if err != nil || sharedErr != nil || !onBranch || shared[branch] != commit {
		return false
	}
	log, err := safefs.Plain.Read(gitDir+"/logs/HEAD", git.MaxConfigSize)
	for line := range strings.Lines(string(log)) {
		if _, after, _ := strings.Cut(line, " "); !strings.HasPrefix(after, commit) {
			return false
		}
	}
	return err == nil || safefs.Missing(err)
}

// matches reports whether each file below a folder is as the index has it, and takes those files off the list.
func (p *Place) matches(dir string, files map[string]indexed) bool {
	folder, err := safefs.ReadFolder(filepath.Join(p.Top, dir), false)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, err := safefs.Plain.Names(filepath.Join(p.Top, dir))
	for _, name := range names {
		rel := filepath.Join(dir, name)
		entry, _ := folder.Stat(name) // then it is like nothing in the index
		want, tracked := files[rel]
		delete(files, rel)
		switch {
		case rel == ".git", filepath.Base(dir) == layer.Keeper && name == ".gitignore":
		case entry.IsDir():
			if tracked && want.mode != git.ModeGitlink || !p.matches(rel, files) {
				return false
			}
		case !tracked || !want.describes(entry, p.Top+"/"+rel):
			return false
		}
	}
	return err == nil
}

func (want indexed) describes(entry safefs.Entry, path string) bool {
	switch {
	case entry.IsLink():
		target, err := safefs.Plain.Readlink(path)
		return err == nil && want.mode == git.ModeLink && git.Matches(want.object, []byte(target))
	case !entry.IsFile() || entry.Mode&0o100 != want.mode&0o100:
		return false
	case entry.Mtime == want.mtime && uint32(entry.Size) == want.size:
		return true
	}
	data, err := safefs.Plain.Read(path, maxCompared)
	return err == nil && git.Matches(want.object, data)
}
