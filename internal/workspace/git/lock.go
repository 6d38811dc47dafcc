package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"sbx/internal/workspace/safefs"
)

// lockText tells sbx's lock files from git's own.
const lockText = "locked by sbx\n"

const lockTimeout = 2 * time.Second

// Locks holds git's lock files in one git folder.
type Locks struct {
	access *safefs.Access
	gitDir string
	// folder has a flock, which keeps other sbx processes out. Any lock file with lockText is therefore abandoned.
	folder *os.File
	held   []string
}

// OpenLocks removes the lock files that a killed sbx left in a git folder. The result must be closed.
func OpenLocks(a *safefs.Access, gitDir string) (*Locks, error) {
	l := &Locks{access: a, gitDir: gitDir}
	err := retry(syscall.EWOULDBLOCK, func() (err error) {
		l.folder, err = safefs.TryLock(gitDir)
		return err
	})
	if err != nil {
		return nil, err
	}
	names, _ := OnDisk(a, gitDir).Below("refs") // Take reports a lock that stays
	for _, name := range append(names, "HEAD.lock", "index.lock", packedRefs+".lock", TablesList+".lock") {
		a.RemoveLeftovers(filepath.Dir(gitDir + "/" + name))
		if !strings.HasSuffix(name, ".lock") {
			continue
		}
		if data, _ := a.Read(gitDir+"/"+name, int64(len(lockText))); string(data) == lockText {
			l.held = append(l.held, name)
		}
	}
	l.release()
	return l, nil
}

func retry(busy error, try func() error) error {
	err := try()
	for deadline := time.Now().Add(lockTimeout); errors.Is(err, busy) && time.Now().Before(deadline); err = try() {
		time.Sleep(20 * time.Millisecond)
	}
	return err
}

// Take locks a file of the git folder against git.
func (l *Locks) Take(name string) error {
	path := l.gitDir + "/" + name + ".lock"
	if err := l.access.Mkdir(filepath.Dir(path)); err != nil {
		return err
	}
	err := retry(fs.ErrExist, func() error { return l.access.WriteNew(path, []byte(lockText)) })
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("git has locked %s; if no git command is running, remove %s", name, path)
	} else if err == nil {
		l.held = append(l.held, name+".lock")
	}
	return err
}

func (l *Locks) release() {
	for _, name := range slices.Backward(l.held) {
		l.prune(name)
	}
	l.held = nil
}

// prune removes a file, and the folders that become empty below refs/heads and its like, as git does.
func (l *Locks) prune(name string) {
	err := l.access.Remove(l.gitDir + "/" + name)
	for name = filepath.Dir(name); err == nil && strings.Count(name, "/") > 1; name = filepath.Dir(name) {
		if !l.access.Stat(l.gitDir + "/" + name).IsDir() {
			return
		}
		err = l.access.Remove(l.gitDir + "/" + name)
	}
}

// Close releases the locks.
func (l *Locks) Close() {
	l.release()
	_ = l.folder.Close()
}
