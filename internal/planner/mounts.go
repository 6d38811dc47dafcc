package planner

import (
	"path/filepath"
	"slices"

	"sbx/internal/model/plan"
)

// The origins of mounts that sbx adds without being asked by a policy.
const (
	fromSystem    = "system"
	fromHome      = "own home"
	fromPath      = "PATH"
	fromGit       = "git repository"
	fromGitConfig = "git configuration"
	fromOwnFiles  = "sbx's own files"
)

// generatedDir is where the files that the planner generates appear in the sandbox.
const generatedDir = "/run/sandbox"

// route is a path with symlinks that must resolve in the sandbox as it does on the host.
type route struct {
	resolved
	origin plan.Origin
}

func (b *builder) add(m plan.Mount) { b.plan.Mounts = append(b.plan.Mounts, m) }

// generate adds a read-only file.
func (b *builder) generate(target, origin string, data []byte) {
	b.add(plan.Mount{Kind: plan.File, Target: target, Data: data, Origin: plan.Origin{File: origin}})
}

// show mounts a host path at its real path and nowhere else. A mask or a pin covers only one path, so a second mount
// would be a way around it.
func (b *builder) show(kind plan.MountKind, f resolved, origin plan.Origin) {
	b.add(plan.Mount{Kind: kind, Target: f.real, Source: f.real, Origin: origin})
	b.route(f, origin)
	if kind == plan.Write {
		b.host.writable = append(b.host.writable, f.real)
	}
}

func (b *builder) route(f resolved, origin plan.Origin) {
	if len(f.links) > 0 {
		b.routes = append(b.routes, route{f, origin})
	}
}

// showIfAllowed mounts, read-only, something that sbx adds by itself, and reports whether it is visible now. It
// silently skips whatever a policy would not be allowed to ask for.
func (b *builder) showIfAllowed(f resolved, origin plan.Origin) bool {
	switch {
	case !f.exists || plan.Under(b.home.real, f.real):
		return false
	case b.visible(f.real):
		b.route(f, origin)
		return true
	case plan.Under(b.dir.real, f.real) || plan.Under(b.state.real, f.real) || b.host.attackerControlled(f):
		return false
	case !b.mayShow(f) || f.mode.Type()&^dirOrFile != 0:
		return false
	}
	b.show(plan.Read, f, origin)
	return true
}

// mayShow reports whether a policy would be allowed to mount f read-only, and sbx may do so by itself.
func (b *builder) mayShow(f resolved) bool {
	return b.checkSource(plan.Read, f, plan.Origin{}) == nil && !b.showsOtherCheckout(f.real)
}

// load reads a small file of the user's. It returns nil if a policy could not mount the file, or if a sandbox could
// have chosen it.
func (b *builder) load(f resolved) []byte {
	if !f.isFile() || b.host.attackerControlled(f) || !b.mayShow(f) {
		return nil
	}
	data, _ := f.read()
	return data
}

// mirrors reports whether the mount shows the host's files at their own paths.
func mirrors(m plan.Mount) bool {
	return m.Source == m.Target && (m.Kind == plan.Read || m.Kind == plan.Write || m.Kind == plan.Device)
}

// visible reports whether the sandbox sees the host's file at a real path.
func (b *builder) visible(path string) bool { return mirrors(plan.MountAt(b.plan.Mounts, path)) }

// writable reports whether the sandbox can change the host's real path.
func (b *builder) writable(path string) bool {
	m := plan.MountAt(b.plan.Mounts, path)
	return mirrors(m) && m.Kind == plan.Write
}

// inOwnHome reports whether a path in the sandbox is stored in the project's own home.
func (b *builder) inOwnHome(path string) bool {
	return plan.MountAt(b.plan.Mounts, path).Source == b.ownHome
}

// followRoutes recreates the symlinks of each route that are not already visible.
func (b *builder) followRoutes() error {
	for _, r := range b.routes {
		if name := b.nameInside(r); name != r.real {
			b.addLink(name, r.real, r.origin)
		}
	}
	return nil
}

// nameInside recreates a route's symlinks up to the first one in the home, and returns the full path as seen from
// there. Recreating that one too, such as ~/.config, would send everything else below it out of the own home.
func (b *builder) nameInside(r route) string {
	for _, l := range r.links {
		switch {
		case b.visible(l.Path):
		case plan.Under(l.Path, b.home.real):
			return filepath.Join(l.Path, l.Rest)
		default:
			b.addLink(l.Path, l.Target, r.origin)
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
