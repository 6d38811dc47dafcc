package policies

import (
	"fmt"
	"slices"

	"sbx/internal/model/setting"
	"sbx/policies/ceiling"
)

// Merge returns the effective policy, with the ceilings applied.
func (c *Catalog) Merge(project Project, run Run) (*Policy, error) {
	repo, err := c.readRepository(project)
	if err != nil {
		return nil, err
	}
	m, err := c.newMerger(project)
	if err != nil {
		return nil, err
	}
	m.addLayers(repo, run)
	m.checker.Backend(run.Backend)
	m.checker.ProjectDir(project.Dir, project.Origin)
	return m.finish()
}

// Baseline returns the policy of a project that sets nothing, regardless of its directory.
func (c *Catalog) Baseline(run Run) (*Policy, error) {
	m, err := c.newMerger(Project{Dir: "PROJECT"})
	if err != nil {
		return nil, err
	}
	m.addLayers(&Repository{}, run)
	return m.finish()
}

// merger builds one Policy, layer by layer.
type merger struct {
	catalog  *Catalog
	policy   *Policy
	checker  *ceiling.Checker
	applied  map[*definition]bool
	problems []Problem
	// own is the result of usedWithoutRepository, or nil if the repository's file uses nothing.
	own map[*definition]bool
	// secrets holds the latest block for each name that is not the repository's.
	secrets map[string]Secret
	// asWritten skips path expansion and ceilings, to show all that a layer could add. That includes paths with a
	// variable that is not set now.
	asWritten bool
}

func (c *Catalog) newMerger(project Project) (*merger, error) {
	ceilings, err := c.ceilings()
	if err != nil {
		return nil, err
	}
	if _, err := c.adminDefaults(); err != nil {
		return nil, err
	}
	return newMerger(c, project, ceilings), nil
}

func newMerger(c *Catalog, project Project, ceilings ceiling.Set) *merger {
	return &merger{
		catalog: c,
		policy:  &Policy{Project: project, Agents: []Agent{}, Untrusted: []Entry{}, ceilings: ceilings},
		checker: &ceiling.Checker{Set: ceilings, ResolveSymlinks: true},
		applied: map[*definition]bool{},
		secrets: map[string]Secret{},
	}
}

// addLayers merges every layer in order, and sets repo.Widens.
func (m *merger) addLayers(repo *Repository, run Run) {
	var own Settings
	if def := m.policy.Project.definition; def != nil {
		own = def.settings
	}
	own.Use = slices.Concat(own.Use, run.uses())
	uses := m.addDefaults()
	agent := m.agentOf(run.Command)
	if repo.Trusted && len(repo.settings.Use) > 0 {
		m.own = m.usedWithoutRepository(slices.Concat(uses, own.Use), agent)
		uses = append(uses, repo.settings.Use...)
	}
	m.useAll(append(uses, own.Use...), agent)
	if agent != nil {
		m.apply(agent)
		m.policy.Agent = m.agent(run.Command)
	}
	narrower, wider := repo.settings.split(&m.policy.Settings)
	repo.Widens = wider.Entries()
	if repo.Trusted {
		m.addLayer(repo.settings, true)
	} else {
		m.add(narrower)
		m.policy.Untrusted = repo.Widens
	}
	m.addOtherRestrictions()
	m.add(own)
	m.addFlags(run)
}

// usedWithoutRepository returns the presets and agents that apply whatever the repository's file says.
func (m *merger) usedWithoutRepository(uses []Text, agent []*definition) map[*definition]bool {
	scratch := newMerger(m.catalog, m.policy.Project, m.policy.ceilings)
	scratch.asWritten = true
	scratch.useAll(uses, agent)
	scratch.apply(agent)
	return scratch.applied
}

// agentOf returns the definitions of the agent that a command names, or nil.
func (m *merger) agentOf(command string) []*definition {
	if !ValidName(command) {
		return nil
	}
	found, problems := m.catalog.lookup(definitionKey{name: command})
	m.problems = append(m.problems, problems...)
	if len(found) == 0 || found[0].block != blockAgent {
		return nil
	}
	return found
}

// useAll applies the presets, and then the agents. It skips the command's own agent, which the caller applies last.
func (m *merger) useAll(uses []Text, commandAgent []*definition) {
	var agents [][]*definition
	for _, use := range uses {
		found := m.resolve(use)
		switch {
		case len(found) == 0 || (commandAgent != nil && use.Value == commandAgent[0].name):
		case found[0].block == blockAgent:
			agents = append(agents, found)
		default:
			m.apply(found)
		}
	}
	for _, found := range agents {
		m.apply(found)
	}
}

// resolve looks up an entry of `use`, and records a problem if it names nothing.
func (m *merger) resolve(use Text) []*definition {
	found, problems := m.catalog.lookup(definitionKey{name: use.Value})
	m.problems = append(m.problems, problems...)
	if len(found) == 0 && len(problems) == 0 {
		m.problems = append(m.problems, unknownUse(use, m.catalog.names(blockPreset, blockAgent)))
	}
	return found
}

func unknownUse(use Text, known []string) Problem {
	return Problem{use.Origin, fmt.Sprintf("there is no preset or agent %q%s", use.Value, didYouMean(use.Value, known))}
}

// apply adds a preset or an agent once, after whatever it uses. found is a result of lookup. A definition that uses
// its own name extends the next one in found, such as the built-in one.
func (m *merger) apply(found []*definition) {
	if len(found) == 0 || m.applied[found[0]] {
		return
	}
	def := found[0]
	m.applied[def] = true
	for _, use := range def.settings.Use {
		if use.Value == def.name {
			m.apply(found[1:])
		} else {
			m.apply(m.resolve(use))
		}
	}
	m.addLayer(def.settings, m.own != nil && !m.own[def])
	if def.block == blockAgent {
		m.addAgent(def)
	}
}

func (m *merger) add(layer Settings) { m.addLayer(layer, false) }

// addLayer merges one layer. Optional values above a ceiling are dropped first, so that they cannot replace permitted
// ones.
func (m *merger) addLayer(layer Settings, byRepository bool) {
	if m.asWritten {
		m.policy.overlay(layer)
		return
	}
	layer, problems := layer.expandPaths(m.catalog.expanderFor(m.policy.Project))
	m.problems = append(m.problems, problems...)
	m.checker.OptionalOnly = true
	if byRepository {
		layer.Secrets = m.repositorySecrets(layer.Secrets)
		layer.restrict(m.checker)
	} else {
		layer.Secrets = m.combineSecrets(layer.Secrets)
		m.rememberSecrets(layer.Secrets) // also those that a ceiling drops, so that they do not turn into variables
		layer.restrict(m.checker)
		m.rememberSecrets(layer.Secrets)
	}
	m.checker.OptionalOnly = false
	m.policy.overlay(layer)
}

// finish checks the merged settings against the ceilings, and lets the ceilings fill in what is unset.
func (m *merger) finish() (*Policy, error) {
	if len(m.problems) > 0 {
		return nil, invalidPolicy(m.problems...)
	}
	p := m.policy
	p.deduplicate()
	if err := m.addManaged(); err != nil {
		return nil, err
	}
	p.restrict(m.checker)
	if err := m.checker.Err(); err != nil {
		return nil, err
	}
	if err := p.checkContainers(); err != nil {
		return nil, err
	}
	p.deduplicate() // two wildcards may have been narrowed to the same host
	if !p.Network.Mode.IsSet() {
		p.Network.Mode = p.ceilings.FallbackMode()
	}
	p.ceilings.LowerLimits(&p.Limits)
	p.LeftOut = lastOfEach(m.checker.LeftOut, Excess.String)
	p.WouldRefuse = lastOfEach(m.checker.WouldRefuse, Excess.String)
	hide, protect := p.ceilings.Patterns()
	p.AlwaysHide = append([]Text{}, hide...)
	p.AlwaysProtect = append([]Text{setting.New(RepoFile, builtinSource)}, protect...)
	return p, nil
}
