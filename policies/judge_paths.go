package policies

import (
	"fmt"
	"slices"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
)

// access is what a sandbox gets of a path.
type access int

const (
	accessCopy access = iota
	accessRead
	accessWrite
)

func (a access) setting() string {
	return [...]string{"filesystem.copy", "filesystem.read", "filesystem.write"}[a]
}

func (j *judge) filesystem(f *Filesystem) {
	for how, list := range []*[]Text{accessCopy: &f.Copy, accessRead: &f.Read, accessWrite: &f.Write} {
		checkList(j, access(how).setting(), list, func(c *ceiling, path string) *breach {
			return c.checkPath(j.real(path), access(how), j.resolve)
		})
	}
}

func (j *judge) path(setting, path string, how access, origin plan.Origin) {
	j.permits(Entry{setting, path, Source{origin, LayerProject}}, func(c *ceiling) *breach { return c.checkPath(j.real(path), how, j.resolve) })
}

func (j *judge) projectDir(dir string, origin plan.Origin) { j.path("dir", dir, accessWrite, origin) }

// CheckPath holds a path against the ceilings, for what the planner adds by itself. The origin is named in the refusal.
func (p *Policy) CheckPath(path string, write bool, origin plan.Origin) error {
	j, how := judge{ceilings: p.ceilings, resolve: true}, accessRead
	if write {
		how = accessWrite
	}
	j.path(how.setting(), path, how, origin)
	return j.refusal()
}

func (j *judge) real(path string) string {
	if j.resolve {
		return paths.Real(path)
	}
	return path
}

func (c *ceiling) checkPath(path string, how access, resolve bool) *breach {
	if b := c.checkDenied(path, how == accessCopy, resolve); b != nil || how == accessCopy {
		return b
	}
	for _, door := range c.doors() {
		if plan.Under(door, path) || plan.Under(path, door) {
			return &breach{c.origin, "holds only while " + door + " is out of reach", "name the folders that you need, one by one"}
		}
	}
	inside := func(dir Text) bool { return plan.Under(path, dir.Value) }
	if how == accessWrite && c.within.IsSet() && !slices.ContainsFunc(c.within.values, inside) {
		return &breach{c.within.Origin, "allows writes only under " + c.within.inWords("or"), "move it there: what counts is the real path, " + path}
	}
	return nil
}

// checkDenied passes the parent of a denied path, in which sbx-init masks it, unless the parent is to be copied.
func (c *ceiling) checkDenied(path string, copied, resolve bool) *breach {
	for _, deny := range c.deny {
		denied := deny.Value
		if resolve {
			denied = paths.Real(denied)
		}
		if plan.Under(path, denied) || (copied && plan.Under(denied, path)) {
			return &breach{deny.Origin, fmt.Sprintf("denies %q", deny.Value), "leave the path out"}
		}
	}
	return nil
}

// doors lead out of the sandbox even through a read-only mount: the root of
// another process is a link in /proc, and a socket can be connected to.
func (c *ceiling) doors() []string {
	runtime := fmt.Sprintf("/run/user/%d", c.uid)
	return []string{"/proc", runtime + "/bus", runtime + "/systemd", "/run/dbus", "/run/systemd/private", "/run/docker.sock", "/run/sbx"}
}
