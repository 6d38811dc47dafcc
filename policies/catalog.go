package policies

import (
	"cmp"
	"slices"
	"sync"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/setting"
	"sbx/policies/ceiling"
)

// Caller is the user whose policy is read.
type Caller struct {
	Places paths.User
	// Cwd is what a path on the command line is relative to.
	Cwd    string
	Getenv func(string) string
	// Subject is called only if there is a ceiling, or a block for some users only.
	Subject func() (Subject, error)
}

// Catalog holds every definition available to one user: the built-in ones, the administrator's and the user's own.
type Catalog struct {
	admin  *Admin
	caller Caller
	files  []*file
	// ceilings selects the ceilings that apply to the caller.
	ceilings func() (ceiling.Set, error)
	// adminDefaults selects the administrator's defaults that do.
	adminDefaults func() ([]defaultsBlock, error)
	// Managed returns the managed secrets that the caller may use. The list is shared, and must not be changed.
	Managed func() ([]Secret, error)
}

// Load reads the user's files. A broken file is not an error until something that it defines is needed.
func Load(admin *Admin, caller Caller) (*Catalog, error) {
	files, err := readFolder(caller.Places.Policies(), roleUser)
	if err != nil {
		return nil, err
	}
	c := NewCatalog(admin, caller)
	c.files = files
	return c, nil
}

// NewCatalog returns a catalog without the user's own files.
func NewCatalog(admin *Admin, caller Caller) *Catalog {
	c := &Catalog{admin: admin, caller: caller}
	c.adminDefaults = sync.OnceValues(c.selectDefaults)
	c.Managed = sync.OnceValues(c.selectManaged)
	c.ceilings = sync.OnceValues(func() (ceiling.Set, error) {
		if len(admin.ceilings) == 0 {
			return ceiling.Set{}, nil
		}
		who, err := caller.Subject()
		if err != nil {
			return ceiling.Set{}, err
		}
		return ceiling.Select(admin.ceilings, who)
	})
	return c
}

// Places returns where the caller's files are kept.
func (c *Catalog) Places() paths.User { return c.caller.Places }

// lookup returns the definitions of a name in order of precedence: the administrator's, the user's, the built-in one.
func (c *Catalog) lookup(want definitionKey) ([]*definition, []Problem) {
	var found, own []*definition
	if def := c.admin.definitions[want]; def != nil {
		found = append(found, def)
	} else {
		var problems []Problem
		for _, f := range c.files {
			definitions, fileProblems := f.lookup(want)
			own = append(own, definitions...)
			problems = append(problems, fileProblems...)
		}
		problems = append(problems, duplicates(own)...)
		if len(problems) > 0 {
			return nil, problems
		}
	}
	found = append(found, own...)
	if !want.project && ValidName(want.name) {
		doc := builtin(want.name)
		return append(found, doc.definitions...), doc.problems
	}
	return found, nil
}

// fileProblems returns the problems that each of the user's files has on its own.
func (c *Catalog) fileProblems() (problems []Problem) {
	for _, f := range c.files {
		problems = append(problems, f.problems...)
	}
	return problems
}

// all returns the effective definition of each name that is one of these kinds of block, sorted by name.
func (c *Catalog) all(blocks ...string) []*definition {
	var all []*definition
	for _, def := range c.admin.definitions {
		all = append(all, def)
	}
	for _, f := range c.files {
		if len(f.problems) == 0 {
			all = append(all, f.definitions...)
		}
	}
	all = append(all, builtinDefinitions(blocks...)...)
	seen := map[definitionKey]bool{}
	all = slices.DeleteFunc(all, func(def *definition) bool {
		shadowed := seen[def.key()]
		seen[def.key()] = true
		return shadowed || !slices.Contains(blocks, def.block)
	})
	slices.SortFunc(all, func(a, b *definition) int { return cmp.Compare(a.name, b.name) })
	return all
}

func (c *Catalog) names(blocks ...string) (names []string) {
	for _, def := range c.all(blocks...) {
		names = append(names, def.name)
	}
	return names
}

// SecretBlocks returns the blocks for a secret in all defaults, presets and agents, as they are written, and if
// projects is true also those in projects.
func (c *Catalog) SecretBlocks(name string, projects bool) (blocks []Secret) {
	var all []Settings
	for _, block := range c.defaults() {
		all = append(all, block.Settings)
	}
	for _, def := range c.all(blockPreset, blockAgent, blockProject) {
		if projects || def.block != blockProject {
			all = append(all, def.settings)
		}
	}
	for _, settings := range all {
		blocks = append(blocks, settings.Secrets...)
	}
	return slices.DeleteFunc(blocks, func(s Secret) bool { return s.Name != name })
}

// Agents lists the names of the agents.
func (c *Catalog) Agents() []string { return c.names(blockAgent) }

// Projects lists the registered projects that are valid, sorted by name.
func (c *Catalog) Projects() (projects []Project) {
	for _, def := range c.all(blockProject) {
		if project, err := c.project(def); err == nil {
			projects = append(projects, project)
		}
	}
	return projects
}

func (c *Catalog) expander(dir string) setting.Expander {
	return setting.Expander{Home: c.caller.Places.Home, Dir: dir, Getenv: c.caller.Getenv}
}

func (c *Catalog) project(def *definition) (Project, error) {
	dir, err := c.expander("").Path(def.dir.Value)
	if err != nil {
		return Project{}, invalidPolicy(Problem{def.dir.Origin, err.Error()})
	}
	return Project{
		Name:       def.name,
		Key:        cmp.Or(def.state.Value, def.name),
		Dir:        dir,
		Registered: true,
		FromAdmin:  def.role == roleAdmin,
		Origin:     def.dir.Origin,
		definition: def,
	}, nil
}

// ProjectSettings decodes the text of one of the user's files, and returns the project's own settings in it, with
// their paths expanded. The path is used in messages only.
func (c *Catalog) ProjectSettings(project Project, path, source string) (*Settings, error) {
	f := newFile(path, source, nil, roleUser)
	if len(f.problems) > 0 {
		return nil, invalidPolicy(f.problems...)
	}
	found, _ := f.lookup(definitionKey{project: true, name: project.Name})
	if len(found) != 1 {
		return nil, fail.New(fail.NotFound, "%s no longer defines the project %s", path, project.Name)
	}
	settings, _ := found[0].settings.expandPaths(c.expanderFor(project)) // a start reports paths that do not expand
	return &settings, nil
}
