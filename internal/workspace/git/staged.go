package git

import (
	"crypto/sha256"
	"fmt"

	"sbx/internal/workspace/safefs"
)

// Staged returns a digest of what an index stages, or "" if it is missing or cannot be read. Unlike the file, the
// digest does not change with `git status`.
func Staged(a *safefs.Access, path string, hashSize int) string {
	digest := sha256.New()
	err := ReadIndex(a, path, hashSize, func(entry IndexEntry) {
		fmt.Fprintf(digest, "%o %d %t %s%s\x00", entry.Mode, entry.Stage, entry.Intent, entry.Object, entry.Path)
	})
	if err != nil || !a.Stat(path).Exists() {
		return ""
	}
	return string(digest.Sum(nil))
}
