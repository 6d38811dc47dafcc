package worktree

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// maxCompared is the size of the largest file whose content is compared with git's.
const maxCompared = 64 << 20

// FilteredMark is a file in a worktree's git folder. Its time is that at which the first sandbox had checked out the
// files that have a filter.
const FilteredMark = "sbx-filtered"

// idleNames are all that a worktree's git folder has as long as git has only looked at things there.
var idleNames = []string{
	"HEAD", "FETCH_HEAD", "ORIG_HEAD", "commondir", "gitdir", "index", "logs", "refs", "reftable", FilteredMark,
}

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

// Differences lists the files that the checkout of the git folder other has staged, and that of own has not.
func Differences(own, other string) (names []string) {
	// An index that cannot be read has no files.
	known, _ := readIndex(own)
	staged, _ := readIndex(other)
	for name, file := range staged.files {
		if file.object != known.files[name].object || file.mode != known.files[name].mode {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// unchanged reports whether the worktree, whose files are in the folder files, is as sbx made it. Any other file counts
// as a change, even an ignored one. In doubt, it says no.
func (p *Place) unchanged(files, gitDir string) bool {
	if !p.gitIsIdle(gitDir) {
		return false
	}
	staged, err := readIndex(gitDir)
	if err != nil || staged.digest != p.notes[indexKey] {
		return false
	}
	written := max(p.notes.Int(timeKey), safefs.Plain.Stat(gitDir+"/"+FilteredMark).Ctime+1)
	return comparison{files, staged.files, written}.matches("") && len(staged.files) == 0
}

// gitIsIdle reports whether the branch is where it was, and git has no sign of a commit or a stash on it.
func (p *Place) gitIsIdle(gitDir string) bool {
	names, err := safefs.Plain.Names(gitDir)
	if err != nil || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(idleNames, name) }) {
		return false
	}
	branch, commit := git.BranchPrefix+p.notes[branchKey], p.notes[commitKey]
	own, err := git.ReadRefs(git.OnDisk(safefs.Plain, gitDir))
	common := git.OnDisk(safefs.Plain, git.CommonOfLinked(gitDir))
	shared, sharedErr := git.ReadRefs(common)
	onBranch := len(own) == 1 && own["HEAD"] == git.Symbolic+branch
	if err != nil || sharedErr != nil || !onBranch || shared[branch] != commit {
		return false
	}
	log, complete := git.ReadLog(git.OnDisk(safefs.Plain, gitDir), "HEAD")
	stashes, _ := git.ReadLog(common, git.StashRef) // they outlive the worktree in any case
	return complete && !slices.ContainsFunc(log, func(e git.LogEntry) bool { return e.ID != commit }) &&
		!slices.ContainsFunc(stashes, func(s git.Stash) bool { return git.StashedOn(s) == branch })
}

// comparison compares a worktree's files with its index.
type comparison struct {
	top   string
	files map[string]indexed
	// written is when the checkout ended. The index proves nothing about a file that has changed since: its time can
	// be set back, and a filter can leave out what was added, as one for a notebook's outputs does.
	written int64
}

// matches reports whether each file below a folder is as the index has it, and takes those files off the list.
func (c comparison) matches(dir string) bool {
	folder, err := safefs.ReadFolder(filepath.Join(c.top, dir), false)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, err := safefs.Plain.Names(filepath.Join(c.top, dir))
	for _, name := range names {
		rel := filepath.Join(dir, name)
		entry, _ := folder.Stat(name) // then it is like nothing in the index
		want, tracked := c.files[rel]
		delete(c.files, rel)
		switch {
		case rel == ".git", filepath.Base(dir) == layer.Keeper && name == ".gitignore":
		case entry.IsDir():
			if tracked && want.mode != git.ModeGitlink || !c.matches(rel) {
				return false
			}
		case !tracked || !want.describes(entry, c.top+"/"+rel, c.written):
			return false
		}
	}
	return err == nil
}

func (want indexed) describes(entry safefs.Entry, path string, written int64) bool {
	switch {
	case entry.IsLink():
		target, err := safefs.Plain.Readlink(path)
		return err == nil && want.mode == git.ModeLink && git.Matches(want.object, []byte(target))
	case !entry.IsFile() || entry.Mode&0o100 != want.mode&0o100:
		return false
	case entry.Mtime == want.mtime && uint32(entry.Size) == want.size && !entry.ChangedSince(written):
		return true
	}
	data, err := safefs.Plain.Read(path, maxCompared)
	return err == nil && git.Matches(want.object, data)
}
