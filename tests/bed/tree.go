package bed

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Tree describes every entry below dir, except those in a .git folder.
func Tree(t testing.TB, dir string) string {
	t.Helper()
	var out strings.Builder
	Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.Name() == ".git" && entry.IsDir() {
			return filepath.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		fmt.Fprintf(&out, "%q %v", path[len(dir):], info.Mode())
		if to, err := os.Readlink(path); err == nil {
			fmt.Fprintf(&out, " -> %q", to)
		} else if info.Mode().IsRegular() {
			data, err := os.ReadFile(path)
			Check(t, err)
			fmt.Fprintf(&out, " %.6x", sha256.Sum256(data))
		}
		out.WriteByte('\n')
		return nil
	}))
	return out.String()
}
