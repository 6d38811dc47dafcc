package policies

import (
	"cmp"
	"slices"
	"sync"

	"sbx/internal/host/paths"
)

// Caller is the user whose policy is read.
type Caller struct {
	Places paths.User
	// Cwd is what a path on the command line is relative to.
	Cwd    string
	Getenv func(string) string
	// Subject is called only if there is a ceiling.
	Subject func() (Subject, error)
}

// Catalog is all that is defined for one user: built in, by the administrator and by the user.
type Catalog struct {
	admin  *Admin
	caller Caller
	files  []*file
	// index holds the files that may define each name, and unsure those that may define any.
	index    map[declaration][]*file
	unsure   []*file
	ceilings func() ([]ceiling, error)
}

// Load reads the user's files. Each is parsed only when it is needed.
func Load(admin *Admin, caller Caller) (*Catalog, error) {
	files, err := readFolder(caller.Places.Policies(), roleUser)
	if err != nil {
		return nil, err
	}
	c := NewCatalog(admin, caller)
	for _, f := range files {
		c.include(f)
	}
	return c, nil
}

// NewCatalog returns a catalog without the user's own files.
func NewCatalog(admin *Admin, caller Caller) *Catalog {
	c := &Catalog{admin: admin, caller: caller, index: map[declaration][]*file{}}
	c.ceilings = sync.OnceValues(func() ([]ceiling, error) {
		if len(admin.ceilings) == 0 {
			return nil, nil
		}
		who, err := caller.Subject()
		if err != nil {
			return nil, err
		}
		return admin.ceilingsOf(who)
	})
	return c
}

func (c *Catalog) include(f *file) {
	c.files = append(c.files, f)
	if !f.sure || len(f.declared) == 0 {
		c.unsure = append(c.unsure, f)
		return
	}
	for _, name := range f.declared {
		if files := c.index[name]; len(files) == 0 || files[len(files)-1] != f {
			c.index[name] = append(files, f)
		}
	}
}

// lookup returns the definitions of a name, the one that counts first: the
// administrator's, the user's, the built-in one.
func (c *Catalog) lookup(want declaration) ([]*definition, []Problem) {
	var found, own []*definition
	if def := c.admin.definitions[want]; def != nil {
		found = append(found, def)
	} else {
		var problems []Problem
		for _, f := range slices.Concat(c.index[want], c.unsure) {
			defined, broken := f.defines(want)
			own, problems = append(own, defined...), append(problems, broken...)
		}
		if problems = append(problems, duplicates(own)...); len(problems) > 0 {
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

// broken returns the problems of each of the user's files, taken by itself.
func (c *Catalog) broken() (problems []Problem) {
	for _, f := range c.files {
		problems = append(problems, f.document().problems...)
	}
	return problems
}

// all returns, by name, the definition that counts for each name of one kind of block.
func (c *Catalog) all(blocks ...string) []*definition {
	var all []*definition
	for _, def := range c.admin.definitions {
		all = append(all, def)
	}
	for _, f := range c.files {
		if doc := f.document(); len(doc.problems) == 0 {
			all = append(all, doc.definitions...)
		}
	}
	if !slices.Equal(blocks, []string{blockProject}) {
		all = append(all, builtinDefinitions()...)
	}
	seen := map[declaration]bool{}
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

// Agents lists the names of the agents.
func (c *Catalog) Agents() []string { return c.names(blockAgent) }

// Projects lists the registered projects that can be read, by name.
func (c *Catalog) Projects() (projects []Project) {
	for _, def := range c.all(blockProject) {
		if project, err := c.project(def); err == nil {
			projects = append(projects, project)
		}
	}
	return projects
}

func (c *Catalog) expander(dir string) expander {
	return expander{home: c.caller.Places.Home, dir: dir, getenv: c.caller.Getenv}
}

func (c *Catalog) project(def *definition) (Project, error) {
	dir, err := c.expander("").path(def.dir.Value)
	if err != nil {
		return Project{}, invalidPolicy(Problem{def.dir.Origin, err.Error()})
	}
	return Project{Name: def.name, Key: def.name, Dir: dir, Registered: true, Origin: def.dir.Origin, definition: def}, nil
}
