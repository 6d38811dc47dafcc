package policies

import (
	"cmp"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/setting"
)

// CheckAgent refuses a name that does not belong to an agent.
func (c *Catalog) CheckAgent(name string) error {
	found, problems := c.lookup(definitionKey{name: name})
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

// addAgent merges the attributes that an agent has and a preset lacks. If the agent extends a built-in one, that one
// has been added first.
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
		if path, err := e.Path(file.Value); err == nil {
			agent.Login.Files = append(agent.Login.Files, path)
		}
	}
	for _, file := range def.files {
		path, err := e.Path(file.Path)
		if err == nil && m.checker.AgentSettings(setting.New(path, file.Source)) {
			agent.SettingsFiles = append(agent.SettingsFiles, SettingsFile{path, file.Omit, file.Source})
		}
	}
	agent.SettingsFiles = lastOfEach(agent.SettingsFiles, func(f SettingsFile) string { return f.Path })
}

// agent returns the policy's entry for an agent, and creates it if necessary.
func (m *merger) agent(name string) *Agent {
	at := slices.IndexFunc(m.policy.Agents, func(a Agent) bool { return a.Name == name })
	if at < 0 {
		at = len(m.policy.Agents)
		agent := Agent{Name: name, Command: []string{name}, Login: Login{Files: []string{}}}
		m.policy.Agents = append(m.policy.Agents, agent)
	}
	return &m.policy.Agents[at]
}
