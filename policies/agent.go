package policies

import (
	"cmp"
	"slices"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
)

// CheckAgent refuses a name that is no agent's.
func (c *Catalog) CheckAgent(name string) error {
	found, problems := c.lookup(declaration{name: name})
	if len(problems) > 0 {
		return invalidPolicy(problems...)
	}
	if len(found) == 0 || found[0].block != blockAgent {
		agents := c.Agents()
		return fail.New(fail.NotFound, "there is no agent %.80q%s", name, didYouMean(name, agents)).
			WithHint("the agents are %s; for any other command, leave it out", strings.Join(agents, ", "))
	}
	return nil
}

// addAgent adds what an agent has beyond a preset, over the built-in one if it extends that.
func (m *merger) addAgent(def *definition) {
	agent := m.agent(def.name)
	agent.Origin = def.origin
	if len(def.command) > 0 {
		agent.Command = Values(def.command)
	}
	if def.setup.IsSet() {
		agent.Setup = def.setup.Value
	}
	agent.Login.Hint = cmp.Or(def.loginHint.Value, agent.Login.Hint)
	e := m.catalog.expander(m.policy.Project.Dir)
	for _, file := range def.loginFiles {
		if path, err := e.path(file.Value); err == nil {
			agent.Login.Files = append(agent.Login.Files, path)
		}
	}
	for _, file := range def.files {
		path, err := e.path(file.Path)
		permitted := func(c *ceiling) *breach { return c.checkPath(paths.Real(path), accessCopy, true) }
		if err == nil && m.judge.permits(Entry{"settings", path, file.Source}, permitted) {
			agent.SettingsFiles = append(agent.SettingsFiles, SettingsFile{path, file.Omit, file.Source})
		}
	}
	agent.SettingsFiles = lastOfEach(agent.SettingsFiles, func(f SettingsFile) string { return f.Path })
}

// agent returns the policy's entry for an agent, which it makes if need be.
func (m *merger) agent(name string) *Agent {
	at := slices.IndexFunc(m.policy.Agents, func(a Agent) bool { return a.Name == name })
	if at < 0 {
		at = len(m.policy.Agents)
		m.policy.Agents = append(m.policy.Agents, Agent{Name: name, Command: []string{name}, Login: Login{Files: []string{}}})
	}
	return &m.policy.Agents[at]
}
