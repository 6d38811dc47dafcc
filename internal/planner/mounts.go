package planner

import (
	"path/filepath"
	"slices"

	"sbx/internal/model/plan"
)

// The origins of what no line of policy asks for.
const (
	fromSystem    = "system"
	fromHome      = "own home"
	fromPath      = "PATH"
	fromGit       = "git repository"
	fromGitConfig = "git configuration"
	fromOwnFiles  = "sbx's own files"
)

// generatedDir holds, inside, the files that the planner writes for a sandbox.
const generatedDir = "/run/sandbox"

// route is a path that must lead, inside, where it leads on the host.
type route struct {
	found
	origin plan.Origin
}

func (b *builder) add(m plan.Mount) { b.plan.Mounts = append(b.plan.Mounts, m) }

// generate adds a read-only file.
func (b *builder) generate(target, origin string, data []byte) {
	b.add(plan.Mount{Kind: plan.File, Target: target, Data: data, Origin: plan.Origin{File: origin}})
}

// show mounts a host's path at its real path and nowhere else, so that a mask
// or a pin, which names one path, cannot be passed by under another name.
func (b *builder) show(kind plan.MountKind, f found, origin plan.Origin) {
	b.add(plan.Mount{Kind: kind, Target: f.real, Source: f.real, Origin: origin})
	b.route(f, origin)
	if kind == plan.Write {
		b.host.writable = append(b.host.writable, f.real)
	}
}

func (b *builder) route(f found, origin plan.Origin) {
	if len(f.links) > 0 {
		b.routes = append(b.routes, route{f, origin})
	}
}

// offer shows read-only what sbx adds by itself, and reports whether it is
// visible now. What a policy could not ask for is left out without a word.
func (b *builder) offer(f found, origin plan.Origin) bool {
	switch {
	case !f.exists || plan.Under(b.home.real, f.real):
		return false
	case b.visible(f.real):
		b.route(f, origin)
		return true
	case plan.Under(b.dir.real, f.real) || plan.Under(b.state.real, f.real) || b.host.steered(f):
		return false
	case b.checkSource(plan.Read, f, origin) != nil || f.mode.Type()&^dirOrFile != 0:
		return false
	}
	b.show(plan.Read, f, origin)
	return true
}

// load reads a small file of the user's, if a policy could show it and no sandbox chose it.
func (b *builder) load(f found) []byte {
	if !f.isFile() || b.host.steered(f) || b.checkSource(plan.Read, f, plan.Origin{}) != nil {
		return nil
	}
	data, _ := f.read()
	return data
}

// mirrors reports whether the mount shows the host's files at their own paths.
func mirrors(m plan.Mount) bool {
	return m.Source == m.Target && (m.Kind == plan.Read || m.Kind == plan.Write || m.Kind == plan.Device)
}

// visible reports whether the host's real path is at the same path inside.
func (b *builder) visible(path string) bool { return mirrors(plan.MountAt(b.plan.Mounts, path)) }

// writable reports whether the sandbox can change the host's real path.
func (b *builder) writable(path string) bool {
	m := plan.MountAt(b.plan.Mounts, path)
	return mirrors(m) && m.Kind == plan.Write
}

// followRoutes makes the symlinks that no mount shows.
func (b *builder) followRoutes() error {
	for _, r := range b.routes {
		if name := b.nameInside(r); name != r.real {
			b.addLink(name, r.real, r.origin)
		}
	}
	return nil
}

// nameInside copies a route's links as far as the first one in the home, and
// returns the whole path from there. A copy of that link, such as ~/.config,
// would lead all else below it out of the own home.
func (b *builder) nameInside(r route) string {
	for _, l := range r.links {
		switch {
		case b.visible(l.at):
		case plan.Under(l.at, b.home.real):
			return filepath.Join(l.at, l.rest)
		default:
			b.addLink(l.at, l.text, r.origin)
		}
	}
	return r.real
}

func (b *builder) addLink(at, text string, origin plan.Origin) {
	inTheWay := func(m plan.Mount) bool { return m.Kind != plan.Link && plan.Under(m.Target, at) }
	if !slices.ContainsFunc(b.plan.Mounts, inTheWay) && !plan.Under(at, "/proc") && !plan.Under(at, "/dev") {
		b.add(plan.Mount{Kind: plan.Link, Target: at, Data: []byte(text), Origin: origin})
	}
}

// arrange sorts mounts, and drops those that would change nothing or could not be made.
func arrange(mounts []plan.Mount) []plan.Mount {
	plan.SortMounts(mounts)
	kept := make([]plan.Mount, 0, len(mounts))
	for _, m := range mounts {
		if !redundant(m, kept) {
			kept = append(kept, m)
		}
	}
	return kept
}

func redundant(m plan.Mount, before []plan.Mount) bool {
	above := plan.MountAt(before, m.Target)
	switch {
	case above.Kind == plan.Link || above.Kind == plan.Mask:
		return true
	case m.Kind == plan.Link:
		return mirrors(above)
	case m.Kind == plan.Pin:
		return slices.ContainsFunc(before, func(other plan.Mount) bool { return other.Target == m.Target })
	}
	return mirrors(m) && mirrors(above) && m.Kind == above.Kind
}
