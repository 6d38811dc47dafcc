package learn

import (
	"os"
	"path/filepath"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
)

// miss is a path of the host's that the command could not have.
type miss struct {
	path  string
	write bool
	// hidden says that the policy covers the path on purpose.
	hidden bool
}

// background is what the C library and common tools look for on every run, and do well without.
// sbx gives git the user's settings by another way.
const background = `
	/proc /sys /dev /run/nscd /run/systemd /run/udev /run/utmp /var/cache /var/log /etc/selinux /etc/gai.conf /etc/host.conf
	/etc/locale.alias /etc/machine-id /etc/profile /etc/bash.bashrc /etc/python3* /etc/gitconfig ~/.gitconfig ~/.config/git/config`

// view works out from a plan what its sandbox sees.
type view struct{ *plan.Plan }

// missed returns what the call would have found on the host.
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
		// The name is there, so only a symlink that leads out of sight can be at fault.
		if showsHost(plan.MountAt(v.Mounts, onHost)) {
			return nil
		}
		return []miss{{path: onHost, write: c.write}}
	case isLink(named) && !showsHost(plan.MountAt(v.Mounts, onHost)) && isProgram(onHost):
		// A program finds its other files from where the link leads.
		return []miss{{path: named}, {path: onHost}}
	}
	return []miss{{path: named, write: c.write}}
}

func (v view) isBackground(path string) bool {
	path = paths.Shorten(v.Home, path)
	for place := range strings.FieldsSeq(background) {
		if start, open := strings.CutSuffix(place, "*"); plan.Under(path, place) || (open && strings.HasPrefix(path, start)) {
			return true
		}
	}
	return false
}

func showsHost(m plan.Mount) bool { return m.Source != "" && m.Source == m.Target }

// hasOwn reports whether the sandbox now has something of its own at the path,
// as when a tool made the file that it did not find.
func (v view) hasOwn(path string) bool {
	at := plan.MountAt(v.Mounts, path)
	if at.Target == path {
		return !showsHost(at)
	}
	if at.Source == "" || showsHost(at) {
		return false
	}
	// A cache is the sandbox's own as a whole, or each entry that it lacks would be proposed.
	if cache := childToward(filepath.Join(v.Home, ".cache"), path); cache != "" && plan.Under(cache, at.Target) {
		path = cache
	}
	_, err := os.Lstat(filepath.Join(at.Source, strings.TrimPrefix(path, at.Target)))
	return err == nil
}

// childToward returns the entry of dir that is or holds path, or "".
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
