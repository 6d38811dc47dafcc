package review

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/guard"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// configDir holds, inside, the copies of git's configuration files.
const configDir = "/run/sbx-git/"

func (b *preparation) protectRepositories(scan guard.Scan) error {
	checkouts := slices.Clone(b.found.Roots)
	if top := git.Top(b.rules.Dir); top != "" && top != b.rules.Dir {
		checkouts = append(checkouts, top)
	}
	for _, path := range scan.Matches {
		if top := filepath.Dir(path); filepath.Base(path) == ".git" && !slices.Contains(checkouts, top) && !b.covered(path) {
			checkouts = append(checkouts, top)
		}
	}
	for _, top := range checkouts {
		if err := b.protectCheckout(top); err != nil {
			return err
		}
	}
	return nil
}

func (b *preparation) protectCheckout(top string) error {
	if top != b.rules.Dir && git.IsGitDir(git.In(safefs.Plain, top)) {
		return b.protectGitDir(top, "")
	}
	b.found.Checkouts = append(b.found.Checkouts, top)
	dot := b.resolve(top+"/.git", originProtect)
	switch entry := safefs.Plain.Stat(dot); {
	case entry.IsDir():
		return b.protectGitDir(dot, top)
	case entry.IsFile() && slices.Contains(b.found.Roots, top):
		// That of a submodule or worktree below is swept, so that git can remove it.
		return b.freeze(dot)
	}
	return nil
}

// freeze makes a path read-only.
func (b *preparation) freeze(path string) error {
	if !safefs.Plain.Stat(path).Exists() {
		return nil
	}
	path, entry, err := b.claim(path)
	if entry.Exists() && err == nil && !b.plan.Review {
		b.add(plan.Mount{Kind: plan.Read, Source: path, Target: path}, originProtect)
	}
	return err
}

// protectGitDir is told where the checkout is, if that is known.
func (b *preparation) protectGitDir(dir, top string) error {
	if !b.writable(dir) && b.rules.InRoots(dir) {
		b.found.Held = append(b.found.Held, dir) // or the sweep would take it for a new one
	}
	if !b.writable(dir) || b.covered(dir) || slices.Contains(b.found.GitDirs, dir) || len(b.found.GitDirs) == guard.MaxGitDirs {
		return nil
	}
	b.found.GitDirs = append(b.found.GitDirs, dir)
	err := errors.Join(b.holdConfig(dir+"/config", top, 0), b.holdConfig(dir+"/config.worktree", top, 0), b.freeze(dir+"/commondir"))
	if safefs.Plain.Stat(dir+"/hooks").Exists() && err == nil {
		err = b.hold(dir + "/hooks")
	}
	if err == nil {
		err = eachIn(dir+"/worktrees", b.protectWorktree)
	}
	if err == nil {
		err = eachIn(dir+"/modules", b.protectModules)
	}
	return err
}

func eachIn(dir string, each func(path string) error) error {
	names, err := safefs.Plain.Names(dir)
	if errors.Is(err, fs.ErrPermission) {
		return closed(dir)
	}
	for _, name := range names {
		if err == nil {
			err = each(dir + "/" + name)
		}
	}
	return err
}

func (b *preparation) protectModules(dir string) error {
	if !git.IsGitDir(git.In(safefs.Plain, dir)) {
		return eachIn(dir, b.protectModules)
	}
	top := ""
	if config, err := git.ReadConfig(safefs.Plain, dir+"/config"); err == nil && config.Get("core", "", "worktree") != "" {
		top = filepath.Join(dir, config.Get("core", "", "worktree"))
	}
	return b.protectGitDir(dir, top)
}

// protectWorktree leaves to the sweep a worktree that the sandbox may remove.
// One that it cannot see is read-only, or `git worktree prune` would drop it.
func (b *preparation) protectWorktree(dir string) error {
	top := filepath.Dir(git.Pointer(safefs.Plain, dir+"/gitdir", "", dir))
	switch {
	case plan.Under(b.rules.Dir, top) || slices.Contains(b.found.Roots, top):
		return errors.Join(b.protectGitDir(dir, top), b.freeze(dir+"/gitdir"))
	case b.writable(top) || top == ".":
		return nil
	}
	return b.freeze(dir)
}

// holdConfig covers a configuration with a symlink to its copy, since git follows that before it renames.
func (b *preparation) holdConfig(path, top string, depth int) error {
	if !safefs.Plain.Stat(path).Exists() {
		return nil
	}
	path, entry, err := b.claim(path)
	if !entry.Exists() || err != nil {
		return err
	}
	if !b.plan.Review && !b.denied(path) {
		if err := b.redirectConfig(path, entry); err != nil {
			return fmt.Errorf("cannot copy %s to protect it: %w", path, err)
		}
	}
	return b.holdNamed(path, top, depth)
}

func (b *preparation) redirectConfig(path string, entry safefs.Entry) error {
	if !entry.IsFile() || entry.Size > git.MaxConfigSize {
		b.add(plan.Mount{Kind: plan.Read, Source: path, Target: path}, originProtect)
		return nil
	}
	source, inside := b.store.Path("copies", "git"), configDir+strconv.Itoa(len(b.found.Held))
	if !b.dryRun {
		err := b.openCopies()
		if err == nil {
			source, err = b.copies.HoldConfig(path)
		}
		if err != nil {
			return err
		}
	}
	b.plan.Mounts = append(b.plan.Mounts, plan.Mount{Kind: plan.Write, Source: source, Target: inside, Origin: plan.Origin{File: originProtect}})
	b.add(plan.Mount{Kind: plan.Redirect, Target: path, Data: []byte(inside + "/" + layer.ConfigName)}, originProtect)
	return nil
}

// holdNamed protects the hooks and the further configuration that a configuration of the host's names.
func (b *preparation) holdNamed(path, top string, depth int) error {
	const maxDepth = 10 // as in git
	config, err := git.ReadConfig(safefs.Plain, path)
	if err != nil || depth == maxDepth {
		return nil //nolint:nilerr // git gets nothing from it either
	}
	from := func(dir, value string) string {
		if rest, inHome := strings.CutPrefix(value, "~/"); inHome {
			return filepath.Join(b.plan.Home, rest)
		} else if filepath.IsAbs(value) {
			return filepath.Clean(value)
		}
		return filepath.Join(dir, value)
	}
	for _, setting := range config.Settings {
		switch name := setting.Section + "." + setting.Name; {
		case name == "core.hookspath" && top != "":
			err = errors.Join(err, b.hold(from(top, setting.Value)))
		case name == "include.path" || name == "includeif.path":
			included := from(filepath.Dir(path), setting.Value)
			if !b.covered(included) {
				err = errors.Join(err, b.hold(included), b.holdNamed(included, top, depth+1))
			}
		}
	}
	return err
}
