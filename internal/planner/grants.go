package planner

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/policies"
)

// showHome puts the project's own home in the place of the user's.
func (b *builder) showHome() error {
	if err := b.checkDir(); err != nil {
		return err
	}
	if b.home.real == "/" {
		return fail.New(fail.Failed, "your home is /, where the sandbox's own cannot be put").WithHint("set HOME to a folder of yours")
	}
	b.earlier = b.host.ledger.keysOf(b.dir.real)
	own, err := b.host.resolve(b.req.Places.ProjectHome(b.Project.Key))
	if err == nil && !own.exists && !b.req.DryRun {
		err = os.MkdirAll(own.real, 0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot make the project's home: %w", err)
	}
	b.ownHome = own.real
	b.add(plan.Mount{Kind: plan.Write, Target: b.home.real, Source: own.real, Origin: plan.Origin{File: fromHome}})
	b.route(b.home, plan.Origin{File: fromHome})
	return nil
}

func (b *builder) showWritable() error {
	origin := b.Defined.Origin
	if origin.File == "" {
		origin.File = "project"
	}
	if err := b.checkSource(plan.Write, b.dir, origin); err != nil {
		return err
	}
	b.show(plan.Write, b.dir, origin)
	return b.eachGranted(plan.Write, b.policy.Filesystem.Write, func(f found, path policies.Text) {
		if isDevice(f) {
			b.show(plan.Device, f, path.Origin)
		} else {
			b.show(plan.Write, f, path.Origin)
		}
	})
}

func (b *builder) showReadable() error {
	return b.eachGranted(plan.Read, b.policy.Filesystem.Read, func(f found, path policies.Text) {
		// The user's own read may narrow a part of what is writable. A preset's never does.
		if slices.Contains(b.host.writable, f.real) || (path.Layer.Optional() && b.visible(f.real)) {
			b.route(f, path.Origin)
		} else {
			b.show(plan.Read, f, path.Origin)
		}
		if path.Layer == policies.LayerAgent {
			b.offerLinked(f, path.Origin)
		}
	})
}

// offerLinked shows where the symlinks in a folder lead, as a manager of dotfiles leaves them.
func (b *builder) offerLinked(dir found, origin plan.Origin) {
	if b.host.tainted(dir.real) {
		return
	}
	for _, name := range names(dir.list(), fs.ModeSymlink) {
		b.offer(b.host.find(dir.real, name), origin)
	}
}

func (b *builder) showCopies() error {
	return b.eachGranted(plan.Copy, b.policy.Filesystem.Copy, func(f found, path policies.Text) {
		b.add(plan.Mount{Kind: plan.Copy, Target: b.nameInside(route{f, path.Origin}), Source: f.real, Origin: path.Origin})
	})
}

// eachGranted resolves and checks a list of the policy's. What a preset or an agent cannot have is skipped.
func (b *builder) eachGranted(kind plan.MountKind, list []policies.Text, use func(found, policies.Text)) error {
	for _, path := range list {
		f, err := b.host.resolveGrant(path.Value)
		switch {
		case err != nil:
			err = cite(err, path.Origin)
		case !f.exists && path.Layer.Optional():
			continue
		case !f.exists:
			err = missing(path, f)
		default:
			err = b.checkSource(kind, f, path.Origin)
		}
		switch {
		case err == nil:
			use(f, path)
		case path.Layer.Optional():
			b.note("left out %s: %v", path.Value, err)
		default:
			return err
		}
	}
	return nil
}

func missing(path policies.Text, f found) error {
	what := path.Value + " does not exist"
	if slices.ContainsFunc(f.links, func(l link) bool { return l.rest == "" }) {
		what = fmt.Sprintf("%s is a symlink to %s, which does not exist", path.Value, f.real)
	}
	return refusal(path.Origin, "%s", what).WithHint("create it, or take it out of the policy")
}

// names lists, in order, the entries of one type.
func names(entries []fs.DirEntry, kind fs.FileMode) []string {
	var list []string
	for _, e := range entries {
		if e.Type() == kind {
			list = append(list, e.Name())
		}
	}
	slices.Sort(list)
	return list
}

// inHome expands a leading ~/ to the path that the home has inside.
func (b *builder) inHome(path string) string {
	if len(path) > 1 && path[:2] == "~/" {
		return filepath.Clean(b.req.Places.Home) + path[1:]
	}
	return path
}
