package learn

import (
	"os"
	"path/filepath"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
)

// miss is a host path that the command could not access.
type miss struct {
	path  string
	write bool
	// hidden is true if the policy hides the path on purpose.
	hidden bool
}

// background lists paths that the C library and common tools look for on every run, and do not need.
// sbx passes the user's git settings in another way.
const background = `
	/proc /sys /dev /run/nscd /run/systemd /run/udev /run/utmp /var/cache /var/log
	/etc/selinux /etc/gai.conf /etc/host.conf /etc/locale.alias /etc/machine-id /etc/profile /etc/bash.bashrc
	/etc/python3* /etc/gitconfig ~/.gitconfig ~/.config/git/config`

// view works out from a plan what its sandbox sees.
type view struct{ *plan.Plan }

// missed returns the host paths that the call would have reached outside the sandbox.
func (v view) missed(c call) []miss {
	if c.errno != "ENOENT" && c.errno != "EROFS" && c.errno != "EACCES" {
		return nil
	}
	named := c.path
	onHost, err := filepath.EvalSymlinks(named)
	if c.entry && (err != nil || c.errno == "EROFS" && !isFile(onHost)) {
		named = filepath.Dir(named)
		onHost, err = filepath.EvalSymlinks(named)
	}
	if err != nil || v.isBackground(onHost) || v.isBackground(named) {
		return nil
	}
	switch at := plan.MountAt(v.Mounts, named); {
	case c.errno == "EACCES":
		if plan.MountAt(v.Mounts, onHost).Kind == plan.Mask {
			return []miss{{path: onHost, hidden: true}}
		}
		return nil
	case c.errno == "EROFS":
		return []miss{{path: onHost, write: true}}
	case showsHost(at) || at.Kind == plan.Link:
		// The name exists inside, so the cause can only be a symlink whose target is not mounted.
		if showsHost(plan.MountAt(v.Mounts, onHost)) {
			return nil
		}
		return []miss{{path: onHost, write: c.write}}
	case isLink(named) && !showsHost(plan.MountAt(v.Mounts, onHost)) && isProgram(onHost):
		// A program looks for its other files next to the symlink's target.
		return []miss{{path: named}, {path: onHost}}
	}
	return []miss{{path: named, write: c.write}}
}

func (v view) isBackground(path string) bool {
	path = paths.Shorten(v.Home, path)
	for place := range strings.FieldsSeq(background) {
		prefix, isPattern := strings.CutSuffix(place, "*")
		if plan.Under(path, place) || (isPattern && strings.HasPrefix(path, prefix)) {
			return true
		}
	}
	return false
}

func showsHost(m plan.Mount) bool { return m.Source != "" && m.Source == m.Target }

// hasOwn reports whether the sandbox now has its own file at path,
// for example because a tool created the file that it did not find.
func (v view) hasOwn(path string) bool {
	at := plan.MountAt(v.Mounts, path)
	if at.Target == path {
		return !showsHost(at)
	}
	if at.Source == "" || showsHost(at) {
		return false
	}
	// A tool's cache counts as a whole. Otherwise every cache miss would be proposed.
	if cache := childToward(filepath.Join(v.Home, ".cache"), path); cache != "" && plan.Under(cache, at.Target) {
		path = cache
	}
	own := safefs.Plain.Stat(filepath.Join(at.Source, strings.TrimPrefix(path, at.Target)))
	return own.Exists() && !own.Unknown()
}

// childToward returns the entry of dir that is path or contains it, or "".
func childToward(dir, path string) string {
	rest, ok := strings.CutPrefix(path, dir+"/")
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return filepath.Join(dir, name)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}
