package planner

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/planner/scrub"
	"sbx/policies"
)

// welcomeAgents brings in the user's settings, and tells one who cannot log in yet how to.
func (b *builder) welcomeAgents() error {
	for _, agent := range b.policy.Agents {
		for _, file := range agent.SettingsFiles {
			if err := b.bringSettings(file); err != nil {
				b.note("left out %s: %v", file.Path, err)
			}
		}
	}
	if agent := b.policy.Agent; agent != nil && agent.Login.Hint != "" && !b.hasKey(agent) && !b.hasLogin(agent) {
		hint := strings.ReplaceAll(strings.TrimSpace(agent.Login.Hint), "PROJECT", text.Shell(b.req.Project))
		b.note("%s has no key and no login in this project\nhint: %s", agent.Name, hint)
	}
	return nil
}

// hasKey reports whether one of the agent's secrets has a value. The project
// may have replaced its block, and then only the hint tells that it is the agent's.
func (b *builder) hasKey(agent *policies.Agent) bool {
	return slices.ContainsFunc(b.plan.Secrets, func(s plan.Secret) bool {
		return strings.Contains(agent.Login.Hint, s.Name) || s.Origin.File == agent.Origin.File
	})
}

func (b *builder) hasLogin(agent *policies.Agent) bool {
	return slices.ContainsFunc(agent.Login.Files, func(path string) bool {
		name, inHome := b.belowHome(path)
		if inHome && !b.visible(filepath.Join(b.home.real, name)) {
			path = filepath.Join(b.ownHome, name)
		}
		info, err := os.Lstat(path)
		return err == nil && info.Size() > 0
	})
}

func (b *builder) belowHome(path string) (name string, ok bool) {
	if name, ok = strings.CutPrefix(path, b.env["HOME"]+"/"); !ok {
		name, ok = strings.CutPrefix(path, b.home.real+"/")
	}
	return name, ok
}

// bringSettings writes a file of the host's, without its credentials, into the
// own home. It does so only when that differs from the last time, so what the
// agent saves there lasts.
func (b *builder) bringSettings(file policies.SettingsFile) error {
	name, inHome := b.belowHome(file.Path)
	f, err := b.host.resolve(file.Path)
	switch {
	case err != nil:
		return err
	case !inHome:
		return errors.New("settings must lie in the home")
	case !f.isFile() || b.req.DryRun || plan.MountAt(b.plan.Mounts, filepath.Join(b.home.real, name)).Source != b.ownHome:
		return nil
	}
	data := b.load(f)
	if data == nil {
		return errors.New("it is too large, cannot be read, or is reached through a symlink that a sandbox could have made")
	}
	fresh, err := scrub.Settings(name, data, nil, file.Omit)
	if err != nil {
		return err
	}
	stamp := filepath.Join(filepath.Dir(b.ownHome), fmt.Sprintf("settings.v1/%x", sha256.Sum256([]byte(name))))
	previous, err := found{real: filepath.Join(b.ownHome, name), exists: true}.read()
	if last, _ := os.ReadFile(stamp); err == nil && slices.Equal(last, fresh) {
		return nil
	}
	merged, err := scrub.Settings(name, data, previous, file.Omit)
	if err == nil {
		err = b.replace(b.ownHome, name, merged)
	}
	if err != nil {
		return err
	}
	return b.replace(filepath.Dir(b.ownHome), filepath.Join("settings.v1", filepath.Base(stamp)), fresh)
}

// replace writes a file below dir. No symlink that the sandbox left leads it out of there.
func (b *builder) replace(dir, name string, data []byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	draft := name + "." + b.plan.ID
	if err = root.WriteFile(draft, data, 0o600); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft)
	}
	return err
}
