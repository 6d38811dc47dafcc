package policies

import (
	"fmt"
	"slices"

	"sbx/internal/model/plan"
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
	m.layers(repo, run)
	m.judge.backend(run.Backend)
	m.judge.projectDir(project.Dir, project.Origin)
	return m.finish()
}

// Baseline is what a project gets that sets nothing, wherever it lies.
func (c *Catalog) Baseline(run Run) (*Policy, error) {
	m, err := c.newMerger(Project{Dir: "PROJECT"})
	if err != nil {
		return nil, err
	}
	m.layers(&Repository{}, run)
	return m.finish()
}

// Denied lists the paths that the ceilings keep out of every sandbox.
func (p *Policy) Denied() []string { return deniedPaths(p.ceilings) }

// merger builds one Policy, layer by layer.
type merger struct {
	catalog  *Catalog
	policy   *Policy
	judge    *judge
	applied  map[*definition]bool
	problems []Problem
	// asWritten is for showing what a layer may bring, also with a variable that is not set today.
	asWritten bool
}

func (c *Catalog) newMerger(project Project) (*merger, error) {
	ceilings, err := c.ceilings()
	if err != nil {
		return nil, err
	}
	return &merger{
		catalog: c,
		policy:  &Policy{Project: project, Agents: []Agent{}, Untrusted: []Entry{}, ceilings: ceilings},
		judge:   &judge{ceilings: ceilings, resolve: true},
		applied: map[*definition]bool{},
	}, nil
}

func (m *merger) layers(repo *Repository, run Run) {
	var own Settings
	if def := m.policy.Project.definition; def != nil {
		own = def.settings
	}
	uses := m.defaults()
	if repo.Trusted {
		uses = append(uses, repo.settings.Use...)
	}
	agent := m.agentOf(run.Command)
	m.useAll(append(uses, own.Use...), agent)
	if agent != nil {
		m.apply(agent)
		m.policy.Agent = m.agent(run.Command)
	}
	narrower, wider := repo.settings.split(&m.policy.Settings)
	if repo.Widens = wider.Entries(); repo.Trusted {
		m.add(repo.settings)
	} else {
		m.add(narrower)
		m.policy.Untrusted = repo.Widens
	}
	m.add(own)
	m.flags(run)
}

// defaults adds the first two layers, and returns what they use.
func (m *merger) defaults() []Text {
	m.policy.Network.Mode = Value[plan.Mode]{plan.ModeAllowlist, builtIn()}
	doc := builtin(builtinDefaults)
	m.problems = append(m.problems, doc.problems...)
	for _, settings := range doc.defaults {
		m.judge.alwaysPassed = append(m.judge.alwaysPassed, settings.Env.Pass...)
		m.add(settings)
	}
	for _, settings := range m.catalog.admin.defaults {
		m.add(settings)
	}
	return slices.Clone(m.policy.Use)
}

func builtIn() Source { return Source{plan.Origin{File: "built in"}, LayerBuiltin} }

// agentOf returns the definitions of the agent that a command names, or nil.
func (m *merger) agentOf(command string) []*definition {
	if !ValidName(command) {
		return nil
	}
	found, problems := m.catalog.lookup(declaration{name: command})
	m.problems = append(m.problems, problems...)
	if len(found) == 0 || found[0].block != blockAgent {
		return nil
	}
	return found
}

// useAll applies the presets, and then the agents, but for the command's own, which comes last.
func (m *merger) useAll(uses []Text, last []*definition) {
	var agents [][]*definition
	for _, use := range uses {
		switch found := m.resolve(use); {
		case len(found) == 0 || (last != nil && use.Value == last[0].name):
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

func (m *merger) resolve(use Text) []*definition {
	found, problems := m.catalog.lookup(declaration{name: use.Value})
	m.problems = append(m.problems, problems...)
	if len(found) == 0 && len(problems) == 0 {
		m.problems = append(m.problems, unknownUse(use, m.catalog.names(blockPreset, blockAgent)))
	}
	return found
}

func unknownUse(use Text, known []string) Problem {
	return Problem{use.Origin, fmt.Sprintf("there is no preset or agent %q%s", use.Value, didYouMean(use.Value, known))}
}

// apply adds a preset or an agent once, after what it uses. found is as lookup
// returns it: a definition that uses its own name extends the built-in one.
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
	m.add(def.settings)
	if def.block == blockAgent {
		m.addAgent(def)
	}
}

// add leaves out what is above a ceiling before it can replace a value that is not.
func (m *merger) add(layer Settings) {
	if !m.asWritten {
		var problems []Problem
		layer, problems = m.catalog.expander(m.policy.Project.Dir).settings(layer)
		m.problems = append(m.problems, problems...)
		m.judge.trim(&layer)
	}
	m.policy.overlay(layer)
}

func (m *merger) finish() (*Policy, error) {
	if len(m.problems) > 0 {
		return nil, invalidPolicy(m.problems...)
	}
	p, j := m.policy, m.judge
	p.compact()
	j.settle(&p.Settings)
	if err := j.refusal(); err != nil {
		return nil, err
	}
	if len(p.ceilings) > 0 {
		p.compact() // parts of two wildcards may be the same
	}
	p.LeftOut, p.WouldRefuse = lastOfEach(j.leftOut, Excess.String), lastOfEach(j.reported, Excess.String)
	p.AlwaysHide, p.AlwaysProtect = []Text{}, []Text{{RepoFile, builtIn()}}
	for _, c := range p.ceilings {
		if !c.reportOnly {
			p.AlwaysHide, p.AlwaysProtect = append(p.AlwaysHide, c.hide...), append(p.AlwaysProtect, c.protect...)
		}
	}
	return p, nil
}
