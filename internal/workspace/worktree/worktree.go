// Package worktree makes the git worktree of `start --worktree`, and removes it again if nothing was done in it.
//
// It writes git's files itself, and has git check the files out in a repository without configuration, so that no
// hook, filter or other program that a repository names runs on the host. It knows nothing of policy.
package worktree

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// maxName leaves room in a file name for what is added to a worktree's.
const maxName = 200

const folderSuffix = ".worktrees"

// A project's store has a folder of notes for each worktree that sbx has made.
const (
	notesFolder = "worktrees.v1"
	notesFile   = "notes"
)

// The keys of a worktree's notes.
const (
	// madeKey identifies the folder that sbx made. The next ones describe it as it was then.
	madeKey   = "made"
	timeKey   = "time"
	branchKey = "branch"
	commitKey = "commit"
	indexKey  = "index"
	// newBranchKey is set if sbx made the branch too, and remoteKey if that follows a remote's.
	newBranchKey = "new-branch"
	remoteKey    = "remote"
	// idleKey holds its path while it waits for Tidy.
	idleKey = "idle"
	// folderKey holds the path of a folder of worktrees, which has no other key but madeKey.
	folderKey = "folder"
	// claimKey, with a sandbox's id, holds the time at which that began to start in the worktree.
	claimKey = "claim:"
)

// Folder returns the folder that holds the worktrees which sbx makes for the checkout at top.
func Folder(top string) string { return top + folderSuffix }

// Name returns the name of a branch's worktree in that folder.
func Name(branch string) (string, error) {
	reserved := branch == "HEAD" || branch == "@" || strings.HasPrefix(branch, "-")
	if reserved || !git.ValidRef(git.BranchPrefix+branch) || len(branch) > maxName {
		return "", fail.New(fail.Failed, "%.80q cannot be the name of a branch", branch).
			WithHint("choose a name such as fix-login or agent/fix-login")
	}
	return strings.ReplaceAll(branch, "/", "-"), nil
}

// Place is where a worktree is or will be. Only one process at a time has it open.
type Place struct {
	Top string

	store layer.Store
	lock  *os.File
	notes safefs.Table
}

func notesDir(store layer.Store, top string) string {
	sum := sha256.Sum256([]byte(top))
	return store.Path(notesFolder, fmt.Sprintf("%x", sum[:16]))
}

// Open waits until no other process has the place open. It must be closed.
func Open(store layer.Store, top string) (*Place, error) {
	dir := notesDir(store, top)
	for {
		if err := safefs.MkdirPrivate(dir); err != nil {
			return nil, err
		}
		lock, err := safefs.Lock(dir)
		if safefs.Missing(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if isAt(lock, dir) { // Close may have removed the folder meanwhile
			notes, _ := safefs.LoadTable(dir + "/" + notesFile) // without them, the worktree counts as the user's
			return &Place{Top: top, store: store, lock: lock, notes: notes}, nil
		}
		_ = lock.Close()
	}
}

func isAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	now, nowErr := os.Lstat(path)
	return err == nil && nowErr == nil && os.SameFile(opened, now)
}

// Close lets the next process in.
func (p *Place) Close() {
	if !p.isOurs() {
		_ = safefs.Plain.RemoveAll(notesDir(p.store, p.Top))
	}
	_ = p.lock.Close()
}

func (p *Place) save() error { return p.notes.Save(notesDir(p.store, p.Top) + "/" + notesFile) }

// identity leaves out the device, whose number can change with a reboot.
func identity(dir string) string {
	id := safefs.Plain.Identify(dir)
	return fmt.Sprint(id.Inode, " ", id.Birth)
}

// isOurs reports whether sbx has made what is there.
func (p *Place) isOurs() bool { return p.notes[madeKey] == identity(p.Top) }

// MadeFor returns the branch for which sbx has made the worktree at top, or "".
func MadeFor(store layer.Store, top string) string {
	notes, _ := safefs.LoadTable(notesDir(store, top) + "/" + notesFile) // most folders have none
	if notes[madeKey] != identity(top) {
		return ""
	}
	return notes[branchKey]
}

// Claim keeps the worktree from being removed while a sandbox starts in it. It reports whether sbx has made it.
func (p *Place) Claim(id string) (ours bool, err error) {
	if !p.isOurs() {
		return false, nil
	}
	delete(p.notes, idleKey)
	p.notes[claimKey+id] = time.Now().Format(time.RFC3339)
	if err := p.save(); err != nil {
		return true, fmt.Errorf("cannot note the run in %s: %w", text.Line(p.Top), err)
	}
	return true, nil
}

// unclaim drops a sandbox's claim and those that have lapsed, and reports whether any is left.
func (p *Place) unclaim(id string) (claimed bool) {
	for key, value := range p.notes {
		run, isClaim := strings.CutPrefix(key, claimKey)
		since, _ := time.Parse(time.RFC3339, value) // the zero time has long passed
		switch {
		case !isClaim:
		case run == id || time.Since(since) > layer.StartTimeout:
			delete(p.notes, key)
		default:
			claimed = true
		}
	}
	_ = p.save() // the claim lapses in any case
	return claimed
}

// partial is where the files are while they are being written or removed, so that a kill leaves no half worktree.
func (p *Place) partial() string { return filepath.Dir(p.Top) + "/.sbx-" + filepath.Base(p.Top) }
