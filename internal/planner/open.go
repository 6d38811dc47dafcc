package planner

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/safefs"
)

// Open opens a file that the user has named, to give its content to a sandbox. It follows no symlink that a sandbox
// could have made, not even within that sandbox's own folders, where it could lead to a hidden file.
func Open(places paths.User, name string) (*os.File, error) {
	var l Located
	if err := l.resolvePlaces(places); err != nil {
		return nil, err
	}
	path := name
	if !filepath.IsAbs(name) {
		cwd, err := unix.Getwd() // os.Getwd may answer with symlinks, from $PWD
		if err != nil {
			return nil, err
		}
		path = cwd + "/" + name
	}
	f, err := l.host.walk(path)
	switch {
	case err != nil:
		return nil, err
	case l.host.attackerControlled(f):
		return nil, fail.New(fail.Denied, "it leads through a symlink that a sandbox could have made").
			WithHint("if you made the link, name its target instead: %s", text.Shell(f.real))
	case f.isDir():
		return nil, fail.New(fail.Failed, "it is a folder").
			WithHint("name its files, or start with `--read %s`", text.Shell(name))
	case f.isFile() || l.host.sandboxWritable(f.real):
		return safefs.Plain.Open(f.real)
	case f.exists:
		path = f.real
	case !plan.Under(f.real, "/proc"): // a pipe that is named as /dev/stdin or /dev/fd/N has no real path
		return nil, unix.ENOENT
	}
	return os.Open(path) //nolint:forbidigo // a pipe or device, where no sandbox can write
}
