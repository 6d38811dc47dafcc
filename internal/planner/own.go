package planner

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// guardOwnFiles keeps sbx's state unreadable, and its policy and programs
// unchanged, wherever a source holds them.
func (b *builder) guardOwnFiles() error {
	origin := plan.Origin{File: fromOwnFiles}
	for _, path := range b.controlSockets() {
		if b.visible(path) && b.host.find(path).exists {
			b.add(plan.Mount{Kind: plan.Mask, Target: path, Keep: true, Origin: origin})
		}
	}
	for _, state := range []found{b.state, {real: paths.SystemState}} {
		if err := b.guardState(state, origin); err != nil {
			return err
		}
	}
	if err := b.makeConfig(); err != nil {
		return err
	}
	for _, path := range b.ownFiles() {
		if err := b.freeze(path, origin); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) guardState(state found, origin plan.Origin) error {
	if err := b.checkOwnLinks(state); err != nil || !b.visible(state.real) {
		return err
	}
	if b.writable(state.real) && b.plan.Nested {
		return nestedRefusal(state.real)
	}
	b.pinParents(state.real, origin)
	b.add(plan.Mount{Kind: plan.Mask, Target: state.real, Origin: origin})
	return nil
}

// makeConfig creates the folder of policies where the sandbox could otherwise be the first to.
func (b *builder) makeConfig() error {
	config, err := b.host.walk(b.req.Places.Config)
	if err != nil || config.exists || !b.writable(config.real) {
		return nil //nolint:nilerr // freeze reports it
	}
	if !b.req.DryRun {
		if err := os.MkdirAll(config.real, 0o700); err != nil {
			return fmt.Errorf("cannot protect sbx's policy: %w", err)
		}
	}
	for dir := config.real; b.host.lstat(dir).err != nil; dir = filepath.Dir(dir) {
		b.host.seen[dir] = entry{mode: fs.ModeDir}
	}
	return nil
}

// ownFiles lists sbx's policy and programs. A policy file may be a symlink into a repository of dotfiles.
func (b *builder) ownFiles() []string {
	files := []string{b.req.Places.Config, b.req.Places.Policies(), paths.AdminPolicy}
	dir, _ := b.host.walk(b.req.Places.Policies())
	for _, name := range names(dir.list(), fs.ModeSymlink) {
		if filepath.Ext(name) == ".hcl" && name[0] != '.' {
			files = append(files, filepath.Join(dir.real, name))
		}
	}
	if self, err := os.Executable(); err == nil {
		files = append(files, self)
		files = append(files, b.ownPrograms(filepath.Dir(self))...)
	}
	return files
}

// ownPrograms looks for sbx's other programs only if something near the running one is writable.
func (b *builder) ownPrograms(dir string) []string {
	prefix := filepath.Dir(filepath.Dir(dir))
	var programs []string
	for _, zone := range b.host.writable {
		if plan.Under(zone, prefix) || plan.Under(prefix, zone) {
			for _, name := range []string{"sbxctl", "sbxd", "sbx-init", "sbx-gateway", "sbx-watch"} {
				if path, err := paths.Program(name); err == nil {
					programs = append(programs, path)
				}
			}
			break
		}
	}
	return programs
}

// freeze makes one of sbx's files or folders read-only, if it is writable.
func (b *builder) freeze(path string, origin plan.Origin) error {
	f, err := b.host.walk(path)
	if err != nil {
		return nil //nolint:nilerr // what the user cannot reach, the sandbox cannot either
	}
	if err := b.checkOwnLinks(f); err != nil {
		return err
	}
	for i, m := range b.plan.Mounts {
		if mirrors(m) && m.Kind == plan.Write && plan.Under(m.Source, f.real) {
			return refusal(b.plan.Mounts[i].Origin, "%s is part of sbx's own policy, which no sandbox may write", m.Source).
				WithHint("edit it outside the sandbox, or name it in filesystem.read")
		}
	}
	switch {
	case !b.writable(f.real):
		return nil
	case !f.exists:
		return fail.New(fail.InvalidPolicy, "the sandbox could create %s, which sbx would read as its policy", f.real).
			WithHint("create it, or remove %s", path)
	case b.plan.Nested:
		return nestedRefusal(f.real)
	}
	b.pinParents(f.real, origin)
	b.add(plan.Mount{Kind: plan.Read, Target: f.real, Source: f.real, Keep: f.isFile(), Origin: origin})
	return nil
}

func (b *builder) checkOwnLinks(f found) error {
	for _, l := range f.links {
		if b.writable(l.at) {
			return fail.New(fail.InvalidPolicy, "sbx finds its own files through the symlink %s, which the sandbox could replace", l.at).
				WithHint("make less of %s writable, or put the files in the link's place", filepath.Dir(l.at))
		}
	}
	return nil
}

func nestedRefusal(path string) error {
	return fail.New(fail.InvalidPolicy, "%s is sbx's own and lies in a writable folder, where nested = true would let the sandbox replace it", path).
		WithHint("write nested = false in the project")
}

// pinParents keeps the sandbox from moving a path away and putting its own there.
func (b *builder) pinParents(path string, origin plan.Origin) {
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if b.writable(filepath.Dir(dir)) {
			b.add(plan.Mount{Kind: plan.Pin, Target: dir, Origin: origin})
		}
	}
}
