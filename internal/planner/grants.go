package planner

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host/symlink"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

// showHome mounts the project's own home in place of the user's.
func (b *builder) showHome() error {
	if err := b.checkDir(); err != nil {
		return err
	}
	if b.home.real == "/" {
		return fail.New(fail.Failed, "your home is /, and the sandbox's home cannot be mounted there").
			WithHint("set HOME to a folder that you own")
	}
	b.earlier = b.host.history.keysOf(b.dir.real)
	own, err := b.host.resolve(b.req.Places.ProjectHome(b.Project.Key))
	if err == nil && !own.exists && !b.req.DryRun {
		err = safefs.MkdirPrivate(own.real)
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
	return b.showWritePaths()
}

func (b *builder) showWritePaths() error {
	return b.eachGranted(plan.Write, b.policy.Filesystem.Write, func(f resolved, path policies.Text) {
		if isDevice(f) {
			b.show(plan.Device, f, path.Origin)
		} else {
			b.show(plan.Write, f, path.Origin)
		}
	})
}

func (b *builder) showReadable() error {
	return b.eachGranted(plan.Read, b.policy.Filesystem.Read, func(f resolved, path policies.Text) {
		// The user's own read can make part of a writable folder read-only. A preset's read never does.
		if slices.Contains(b.host.writable, f.real) || (path.Layer.Optional() && b.visible(f.real)) {
			b.route(f, path.Origin)
		} else {
			b.show(plan.Read, f, path.Origin)
		}
	})
}

func (b *builder) showCopies() error {
	return b.eachGranted(plan.Copy, b.policy.Filesystem.Copy, func(f resolved, path policies.Text) {
		target := b.nameInside(route{f, path.Origin})
		b.add(plan.Mount{Kind: plan.Copy, Target: target, Source: f.real, Origin: path.Origin})
	})
}

// eachGranted resolves and checks each path in one of the policy's lists, and passes it to use. A bad path is an error,
// unless it comes from a preset or an agent: then it is skipped.
func (b *builder) eachGranted(kind plan.MountKind, list []policies.Text, use func(resolved, policies.Text)) error {
	for _, path := range list {
		f, err := b.resolveGranted(path)
		switch {
		case err != nil:
			err = cite(err, path.Origin)
		case !f.exists && path.Layer.Optional():
			continue
		case !f.exists && b.Project.Main != "" && plan.Under(f.real, b.dir.real):
			b.note("left out %s, which only the project's own directory has", text.Line(path.Value))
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

func (b *builder) resolveGranted(path policies.Text) (resolved, error) {
	if path.Layer == policies.LayerAgent {
		return b.resolveMoved(path.Value)
	}
	return b.host.resolveGrant(path.Value)
}

func missing(path policies.Text, f resolved) error {
	what := path.Value + " does not exist"
	if slices.ContainsFunc(f.links, func(l symlink.Link) bool { return l.Rest == "" }) {
		what = fmt.Sprintf("%s is a symlink to %s, which does not exist", path.Value, f.real)
	}
	return refusal(path.Origin, "%s", what).WithHint("create it, or remove it from the policy")
}

// names returns the sorted names of the entries of one type. Type 0 is a regular file.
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

// inHome expands a leading ~/ to the home's path in the sandbox.
func (b *builder) inHome(path string) string {
	if strings.HasPrefix(path, "~/") {
		return filepath.Clean(b.req.Places.Home) + path[1:]
	}
	return path
}
