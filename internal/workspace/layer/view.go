package layer

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sbx/internal/workspace/git"
)

// View returns where to read a path as the sandbox saw it: in the layer or on the host. It returns "" if the sandbox
// removed the path.
func (o *Overlay) View(path string) string {
	upper := o.Upper(path)
	if upper == "" {
		return path
	}
	if entry := o.access.Stat(upper); isWhiteout(entry) {
		return ""
	} else if entry.Exists() {
		return upper
	}
	for dir := filepath.Dir(path); o.Upper(dir) != ""; dir = filepath.Dir(dir) {
		entry := o.access.Stat(o.Upper(dir))
		if entry.Exists() && !entry.IsDir() || o.isOpaque(o.Upper(dir)) {
			return ""
		}
	}
	return path
}

// gitView is a git folder as the sandbox saw it.
type gitView struct {
	*Overlay
	gitDir string
}

func (v gitView) Read(name string) ([]byte, error) {
	path := v.View(v.gitDir + "/" + name)
	if path == "" {
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.ENOENT}
	}
	return git.OnDisk(v.access, strings.TrimSuffix(path, "/"+name)).Read(name)
}

// Below includes the names that the sandbox removed, which Read reports as missing.
func (v gitView) Below(dir string) ([]string, error) {
	onHost, err := git.OnDisk(v.access, v.gitDir).Below(dir)
	if err != nil {
		return nil, err
	}
	if v.Upper(v.gitDir) == "" {
		return onHost, nil
	}
	held, err := git.OnDisk(v.access, v.Upper(v.gitDir)).Below(dir)
	return slices.Concat(onHost, held), err
}
