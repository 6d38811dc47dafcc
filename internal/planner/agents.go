package planner

import (
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

// checkOwnSandboxes names the remedy if an agent's own sandbox is switched on and cannot work.
func (b *builder) checkOwnSandboxes() error {
	for _, agent := range b.agents {
		on := b.lookup(agent, agent.files, agent.OwnSandbox.When...)
		const format = "%s has its own sandbox switched on (%s), which %s"
		const remedy = "add nested = true to the project's policy, or switch that sandbox off"
		switch {
		case !on.isTrue() || on.onlyOnHost:
		case agent.OwnSandbox.Hint != "":
			b.note(format+"\nhint: %s", agent.Name, on.from, "cannot run here", b.forProject(agent.OwnSandbox.Hint))
		case b.plan.Nested:
		case on.untrusted || b.policy.Nested.IsSet() || !b.isCommand(agent):
			b.note(format+"\nhint: %s", agent.Name, on.from, "needs user namespaces", remedy)
		default:
			return refusal(plan.Origin{}, format, agent.Name, on.from, "needs user namespaces").
				WithHint("%s; with nested = false, it starts anyway", remedy)
		}
	}
	return nil
}

func (b *builder) isCommand(agent *agentSettings) bool {
	return b.policy.Agent != nil && b.policy.Agent.Name == agent.Name
}

// showAgentFiles mounts what the agents' settings and instructions need.
func (b *builder) showAgentFiles() error {
	for _, agent := range b.agents {
		for _, file := range agent.files {
			b.cleanSettings(agent, file)
		}
	}
	for _, path := range slices.Concat(b.policy.Filesystem.Read, b.policy.Filesystem.Copy) {
		if path.Layer != policies.LayerAgent {
			continue
		}
		f := b.findMoved(path.Value)
		if !f.exists || !b.mayShow(f) {
			continue
		}
		origin := plan.Origin{File: b.short(path.Value)}
		files := []resolved{f}
		if f.isDir() {
			files = b.showLinked(f, true, origin)
		}
		if !b.visible(f.real) {
			b.redirectCopiedLinks(f, origin)
		}
		for _, file := range files {
			b.showNeedsOf(file, filepath.Dir(path.Value), origin)
		}
		if isScript(f) { // it is mounted alone, without the scripts next to it
			b.showModules(f, string(b.load(f)), filepath.Dir(path.Value), origin)
		}
	}
	return nil
}

// redirectCopiedLinks repairs the relative symlinks in a copy that appears somewhere other than at its real path.
func (b *builder) redirectCopiedLinks(top resolved, origin plan.Origin) {
	inside := b.nameInside(route{top, origin})
	if inside == top.real {
		return
	}
	for _, r := range b.routes {
		if l := r.links[0]; plan.Under(l.Path, top.real) && !filepath.IsAbs(l.Target) {
			leadsTo := filepath.Join(inside, filepath.Dir(l.Path[len(top.real):]), l.Target)
			if !plan.Under(leadsTo, inside) && leadsTo != r.real {
				b.addLink(leadsTo, r.real, origin)
			}
		}
	}
}

// prepareAgents copies in the user's settings for each agent, and explains how to log in if that is needed.
func (b *builder) prepareAgents() error {
	for _, agent := range b.agents {
		for _, file := range agent.files {
			if file.direct {
				continue
			}
			if err := b.copySettings(file); err != nil {
				return err
			}
		}
		if hint := agent.loginHint(); b.isCommand(agent) && hint != "" && !b.hasKey(agent) && !b.hasLogin(agent) {
			b.note("%s has no key and no login in this project\nhint: %s", agent.Name, b.forProject(hint))
		}
	}
	return nil
}

func (agent *agentSettings) loginHint() string {
	for _, p := range agent.providers {
		if p.chosen && p.hint != "" {
			return p.hint
		}
	}
	return agent.Login.Hint
}

func (b *builder) forProject(hint string) string {
	return strings.ReplaceAll(strings.TrimSpace(hint), "PROJECT", text.Shell(b.req.Project))
}

// hasKey reports whether one of the agent's secrets has a value. If the project has replaced the agent's secret block,
// only the agent's hint or a provider shows that the secret belongs to it.
func (b *builder) hasKey(agent *agentSettings) bool {
	for _, p := range agent.providers {
		if p.chosen && p.Host != "" {
			return b.keyFor(p) != nil || p.hasKeyInside || (len(p.secrets) == 0 && p.hint == "")
		}
	}
	return slices.ContainsFunc(b.plan.AllSecrets(), func(s plan.Secret) bool {
		return strings.Contains(agent.Login.Hint, s.Name) || s.Origin.File == agent.Origin.File
	})
}

func (b *builder) hasLogin(agent *agentSettings) bool {
	return slices.ContainsFunc(agent.Login.Files, func(path string) bool {
		path = b.inRealHome(path)
		if name, inHome := strings.CutPrefix(path, b.home.real+"/"); inHome && !b.visible(path) {
			return safefs.Plain.Stat(filepath.Join(b.ownHome, name)).Size > 0
		}
		f := b.host.find(path)
		return f.exists && safefs.Plain.Stat(f.real).Size > 0
	})
}
