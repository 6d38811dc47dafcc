package git

import (
	"io/fs"

	"sbx/internal/workspace/safefs"
)

// LockFiles lists the lock files that an update of a ref may need.
func LockFiles(gitDir string, update RefUpdate) []string {
	locks := []string{gitDir + "/" + update.Name + ".lock", gitDir + "/" + TablesList + ".lock"}
	if update.New == "" {
		locks = append(locks, gitDir+"/"+packedRefs+".lock")
	}
	return locks
}

// StaysLocked reports whether git has made a lock file, and does not remove it in the time that Take would wait.
func StaysLocked(a *safefs.Access, lock string) bool {
	return retry(fs.ErrExist, func() error {
		if data, _ := a.Read(lock, int64(len(lockText))); a.Stat(lock).Exists() && string(data) != lockText {
			return fs.ErrExist
		}
		return nil
	}) != nil
}
