package review

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/guard"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// configDir is where the copies of git's configuration files appear in the sandbox.
const configDir = "/run/sbx-git/"

func (b *preparation) protectRepositories(scan guard.Scan) error {
	checkouts := slices.Clone(b.found.Roots)
	if top := git.Top(b.rules.Dir); top != "" && top != b.rules.Dir {
		checkouts = append(checkouts, top)
	}
	for _, path := range scan.Matches {
		top := filepath.Dir(path)
		if filepath.Base(path) == ".git" && !slices.Contains(checkouts, top) && !b.covered(path) {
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
		// The .git file of a nested submodule or worktree is only monitored, so that git can remove it.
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

// protectGitDir protects a git folder. top is its checkout, or "" if that is unknown.
func (b *preparation) protectGitDir(dir, top string) error {
	if !b.writable(dir) && b.rules.InRoots(dir) {
		b.found.Held = append(b.found.Held, dir) // or package guard would mistake it for a new one
	}
	full := len(b.found.GitDirs) == guard.MaxGitDirs
	if !b.writable(dir) || b.covered(dir) || slices.Contains(b.found.GitDirs, dir) || full {
		return nil
	}
	b.found.GitDirs = append(b.found.GitDirs, dir)
	err := errors.Join(
		b.holdConfig(dir+"/config", top),
		b.holdConfig(dir+"/config.worktree", top),
		b.freeze(dir+"/commondir"),
	)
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
	config, err := readHostConfig(dir + "/config")
	if err != nil && b.writable(dir) && !b.rules.Excepted(dir+"/config") {
		return b.unreadableConfig(dir+"/config", err, nil)
	}
	top := ""
	if err == nil && config.Get("core", "worktree") != "" {
		top = filepath.Join(dir, config.Get("core", "worktree"))
	}
	return b.protectGitDir(dir, top)
}

// protectWorktree protects the git folder of a linked worktree. One that the sandbox may remove is only monitored. One
// whose work tree the sandbox cannot see is made read-only, or `git worktree prune` would delete it.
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

// holdConfig covers a configuration with a symlink to its copy. git follows that symlink before it replaces the file.
func (b *preparation) holdConfig(path, top string) error {
	if !safefs.Plain.Stat(path).Exists() {
		return nil
	}
	resolved, entry, err := b.claim(path)
	if !entry.Exists() || err != nil {
		return err
	}
	if !b.plan.Review && !b.denied(resolved) {
		if err := b.redirectConfig(resolved, entry); err != nil {
			return fmt.Errorf("cannot copy %s to protect it: %w", resolved, err)
		}
	}
	return b.holdNamed(path, top, nil)
}

func (b *preparation) redirectConfig(path string, entry safefs.Entry) error {
	if !entry.IsFile() || entry.Size > git.MaxConfigSize {
		b.add(plan.Mount{Kind: plan.Read, Source: path, Target: path}, originProtect)
		return nil
	}
	source := b.store.Path("copies", "git")
	inside := configDir + strconv.Itoa(len(b.found.Held))
	if !b.dryRun {
		err := b.openCopies()
		if err == nil {
			source, err = b.copies.HoldConfig(path)
		}
		if err != nil {
			return err
		}
	}
	origin := plan.Origin{File: originProtect}
	b.plan.Mounts = append(b.plan.Mounts, plan.Mount{Kind: plan.Write, Source: source, Target: inside, Origin: origin})
	b.add(plan.Mount{Kind: plan.Redirect, Target: path, Data: []byte(inside + "/" + layer.ConfigName)}, originProtect)
	return nil
}

// holdNamed protects the hooks folder and the included files that a configuration on the host names.
// includedBy lists the files that led to it, starting with the repository's own.
func (b *preparation) holdNamed(path, top string, includedBy []string) error {
	const maxDepth = 10 // git refuses to include deeper than this
	if len(includedBy) > maxDepth {
		return nil
	}
	config, err := readHostConfig(path)
	if errors.Is(err, fs.ErrPermission) && !b.writable(paths.Real(path)) {
		return nil // your git cannot read it either, and the sandbox cannot change that
	}
	if err != nil {
		return b.unreadableConfig(path, err, includedBy)
	}
	for _, setting := range config.Settings {
		for _, value := range setting.Readings() {
			switch name := setting.Section + "." + setting.Name; {
			case name == "core.hookspath" && top != "":
				err = b.hold(b.configPath(top, value))
			case name == "include.path" || name == "includeif.path":
				err = b.holdInclude(b.configPath(filepath.Dir(path), value), top, append(includedBy, path))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *preparation) holdInclude(path, top string, includedBy []string) error {
	if b.covered(path) {
		return nil
	}
	if err := b.hold(path); err != nil {
		return err
	}
	return b.holdNamed(path, top, includedBy)
}

// configPath expands a path in a git configuration. A relative one starts at dir.
func (b *preparation) configPath(dir, value string) string {
	if rest, inHome := strings.CutPrefix(value, "~/"); inHome {
		return filepath.Join(b.plan.Home, rest)
	}
	if filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return filepath.Join(dir, value)
}

// readHostConfig reads a configuration as git on the host would, following symlinks. A missing file, a folder and
// /dev/null have no settings. Any other failure must stop the start, because the file could name hooks that would go
// unprotected.
func readHostConfig(path string) (*git.Config, error) {
	path = paths.Real(path)
	config, err := git.ReadConfig(safefs.Plain, path)
	if err == nil {
		return config, nil
	}
	if safefs.Missing(err) || path == os.DevNull || safefs.Plain.Stat(path).IsDir() {
		return &git.Config{}, nil
	}
	return nil, err
}

func (b *preparation) unreadableConfig(path string, err error, includedBy []string) error {
	const valid = "a valid git configuration of at most 1 MiB that you can read"
	failure := fail.New(fail.Failed, "cannot find out which git hooks to protect: %s", text.Line(err.Error()))
	if len(includedBy) == 0 {
		failure.Hint = "make that file " + valid
		// A sandbox may have chosen the name, and as a pattern it could lift the protection of other files too.
		relative, inProject := strings.CutPrefix(path, b.rules.Dir+"/")
		if inProject && !strings.HasPrefix(relative, ".git/") && !guard.IsGlob(relative) {
			failure.Hint += fmt.Sprintf(
				", or put `filesystem { unprotect = [%q] }` into the policy to let the sandbox change it", relative)
		}
		return failure
	}
	for _, parent := range slices.Backward(includedBy) {
		failure.Cause += "\n  included by " + text.Line(parent)
	}
	parent := text.Line(includedBy[len(includedBy)-1])
	return failure.WithHint("remove that include from %s, or make the included file %s", parent, valid)
}
