package planner

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/planner/scrub"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

// prepareAgents copies in the user's settings for each agent, and explains how to log in if that is needed.
func (b *builder) prepareAgents() error {
	for _, agent := range b.policy.Agents {
		for _, file := range agent.SettingsFiles {
			if err := b.copySettings(file); err != nil {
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

// hasKey reports whether one of the agent's secrets has a value. If the project has replaced the agent's secret block,
// only the agent's hint shows that the secret belongs to it.
func (b *builder) hasKey(agent *policies.Agent) bool {
	return slices.ContainsFunc(b.plan.Secrets, func(s plan.Secret) bool {
		return strings.Contains(agent.Login.Hint, s.Name) || s.Origin.File == agent.Origin.File
	})
}

func (b *builder) hasLogin(agent *policies.Agent) bool {
	return slices.ContainsFunc(agent.Login.Files, func(path string) bool {
		name, inHome := b.belowHome(path)
		if inHome && !b.visible(filepath.Join(b.home.real, name)) {
			return safefs.Plain.Stat(filepath.Join(b.ownHome, name)).Size > 0
		}
		f := b.host.find(path)
		return f.exists && safefs.Plain.Stat(f.real).Size > 0
	})
}

func (b *builder) belowHome(path string) (name string, ok bool) {
	name, ok = strings.CutPrefix(path, b.env["HOME"]+"/")
	if !ok {
		name, ok = strings.CutPrefix(path, b.home.real+"/")
	}
	return name, ok
}

// copySettings copies a settings file from the host into the own home, without its credentials. It does so only if the
// host's settings have changed since the last copy, so that what the agent saves there lasts.
func (b *builder) copySettings(file policies.SettingsFile) error {
	name, inHome := b.belowHome(file.Path)
	f, err := b.host.resolve(file.Path)
	switch {
	case err != nil:
		return err
	case !inHome:
		return errors.New("a settings file must be in your home")
	case !f.isFile() || b.req.DryRun || !b.inOwnHome(filepath.Join(b.home.real, name)):
		return nil
	}
	data := b.load(f)
	if data == nil {
		return errors.New("it is too large, cannot be read, or is behind a symlink that a sandbox could have made")
	}
	fresh, err := scrub.Settings(name, data, nil, file.Omit)
	if err != nil {
		return err
	}
	// lastCopy holds the settings as they were last copied. It is outside the own home, where no sandbox can change it.
	lastCopy := fmt.Sprintf("%s/settings.v1/%x", filepath.Dir(b.ownHome), sha256.Sum256([]byte(name)))
	previous, err := resolved{real: filepath.Join(b.ownHome, name), exists: true}.read()
	if last, _ := safefs.Plain.Read(lastCopy, int64(len(fresh))); err == nil && slices.Equal(last, fresh) {
		return nil
	}
	merged, err := scrub.Settings(name, data, previous, file.Omit)
	if err == nil {
		err = writePrivate(filepath.Join(b.ownHome, name), merged)
	}
	if err != nil {
		return err
	}
	return writePrivate(lastCopy, fresh)
}

// writePrivate atomically writes a file that only the user can read, and creates its folders.
func writePrivate(path string, data []byte) error {
	if err := safefs.MkdirPrivate(filepath.Dir(path)); err != nil {
		return err
	}
	return safefs.Plain.WriteBytes(path, data)
}
