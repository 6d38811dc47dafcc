package policies

import (
	"fmt"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/policies/ceiling"
)

// The blocks that define a name.
const (
	blockProject = "project"
	blockPreset  = "preset"
	blockAgent   = "agent"
)

// role says who a file belongs to, which decides what blocks it may contain.
type role int

const (
	roleUser role = iota
	roleAdmin
	roleBuiltin
	roleRepo
)

// document is a decoded file.
type document struct {
	definitions []*definition
	defaults    []defaultsBlock
	ceilings    []ceiling.Ceiling
	managed     []managedBlock
	proxy       Text
	noProxy     []Text
	problems    []Problem
}

// definition is a project, preset or agent block.
type definition struct {
	block, name string
	origin      plan.Origin
	role        role
	settings    Settings
	dir, state  Text
	agent       agentDefinition
	// detect holds patterns for the files that make `sbxctl init` suggest a preset.
	detect []Text
}

func decode(nodes []node, r *report, role role) *document {
	doc := &document{}
	define := func(layer Layer) func(node) {
		return func(n node) { doc.definitions = append(doc.definitions, decoder{r, layer}.definition(n, role)) }
	}
	known := fields{
		blockProject: define(LayerProject),
		blockPreset:  define(LayerPreset),
		blockAgent:   define(LayerAgent),
	}
	switch role {
	case roleAdmin:
		doc.addAdminFields(decoder{r, LayerDefaults}, known)
	case roleBuiltin:
		doc.addAdminFields(decoder{r, LayerBuiltin}, known)
	case roleRepo:
		known = fields{blockProject: func(n node) { doc.repository(decoder{r, LayerRepo}, n) }}
	case roleUser:
		doc.addDefaultsField(decoder{r, LayerDefaults}, known, false)
	}
	decoder{report: r}.each(nodes, known)
	doc.problems = r.problems
	return doc
}

func (doc *document) addDefaultsField(d decoder, known fields, withAudience bool) {
	known[blockDefaults] = func(n node) {
		var block defaultsBlock
		inside := d.settingsFields(&block.Settings)
		if withAudience {
			inside = d.withAudience(&block.audience, inside)
		}
		d.block(n, inside)
		doc.defaults = append(doc.defaults, block)
	}
}

func (doc *document) addAdminFields(d decoder, known fields) {
	doc.addDefaultsField(d, known, true)
	known["ceiling"] = func(n node) {
		doc.ceilings = append(doc.ceilings, decoder{d.report, setting.LayerCeiling}.ceiling(n))
	}
	known["managed_secret"] = func(n node) { doc.managed = append(doc.managed, d.managedSecret(n)) }
	known["gateway"] = func(n node) {
		d.block(n, fields{
			"proxy":    stringOf(parseProxy).one(d, &doc.proxy),
			"no_proxy": stringOf(ParseHost).list(d, &doc.noProxy),
		})
	}
}

func (doc *document) repository(d decoder, n node) {
	if len(doc.definitions) > 0 {
		d.add(n.line, "%s holds one project block only", RepoFile)
	}
	def := &definition{block: blockProject, origin: d.source(n).Origin, role: roleRepo}
	d.block(n, d.settingsFields(&def.settings))
	doc.definitions = append(doc.definitions, def)
}

func (d decoder) definition(n node, role role) *definition {
	def := &definition{block: n.name, origin: d.source(n).Origin, role: role}
	known := d.settingsFields(&def.settings)
	switch n.name {
	case blockProject:
		known["dir"] = stringOf(parseDir).one(d, &def.dir)
		known["state"] = stringOf(parseState).one(d, &def.state)
		if _, hasDir := n.child("dir"); n.kind == kindBlock && !hasDir {
			d.add(n.line, `a project needs its directory: add dir = "~/..."`)
		}
	case blockPreset:
		known["detect"] = stringOf(parsePattern).list(d, &def.detect)
	case blockAgent:
		d.addAgentFields(&def.agent, known)
	}
	def.name = d.namedBlock(n, ParseName, known)
	return def
}

// definitionKey identifies a definition. Presets and agents share one namespace, because `use` accepts both.
type definitionKey struct {
	project bool
	name    string
}

func (def *definition) key() definitionKey { return definitionKey{def.block == blockProject, def.name} }

// duplicates finds the names that are defined twice in the files of one owner.
func duplicates(definitions []*definition) (problems []Problem) {
	first := map[definitionKey]*definition{}
	for _, def := range definitions {
		if earlier := first[def.key()]; earlier != nil && def.name != "" {
			message := fmt.Sprintf("the %s %s is already defined at %s", earlier.block, def.name, earlier.origin)
			problems = append(problems, Problem{def.origin, message})
		} else {
			first[def.key()] = def
		}
	}
	return problems
}
