package policies

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/policies/ceiling"
)

// Check finds every error in the user's files that does not depend on a project's directory.
func (c *Catalog) Check() []Problem {
	var own, all []*definition
	for _, f := range c.files {
		own = append(own, f.definitions...)
	}
	for _, def := range c.admin.definitions {
		all = append(all, def)
	}
	all = append(all, own...)
	unknown := unknownUses(&document{definitions: all, defaults: slices.Concat(c.admin.defaults, c.defaults())}, all)
	problems := slices.Concat(c.fileProblems(), duplicates(own), unknown)
	for _, def := range own {
		_, err := c.project(def)
		problems = append(problems, ProblemsOf(err, def.origin)...)
	}
	return InOrder(problems)
}

// CheckFiles finds every error in files that need not be installed, or even meant for this host.
//
// A file is read as an administrator's, unless it is a RepoFile or is in the user's policy folder. Its `use` may name
// what other files in its folder define. Unless it is an administrator's file, it may also name what is installed.
func (c *Catalog) CheckFiles(paths []string) []Problem {
	var problems []Problem
	folders := map[string][]*definition{}
	neighbours := map[string][]*definition{}
	managed := map[string][]managedBlock{}
	for _, path := range lastOfEach(paths, filepath.Clean) {
		dir := filepath.Dir(path)
		role := c.roleOf(path)
		doc := readFile(path, role).document
		if _, read := neighbours[dir]; !read {
			neighbours[dir] = definitionsIn(dir)
		}
		known := slices.Concat(doc.definitions, neighbours[dir])
		if role != roleAdmin {
			known = append(known, c.all(blockPreset, blockAgent)...)
		}
		problems = slices.Concat(problems, doc.problems, unknownUses(doc, known))
		folders[dir] = append(folders[dir], doc.definitions...)
		managed[dir] = append(managed[dir], doc.managed...)
	}
	for dir, definitions := range folders {
		problems = slices.Concat(problems, duplicates(definitions), managedTwice(managed[dir]))
	}
	return InOrder(problems)
}

// AdminOf returns the administrator's policy that these files would make if they were installed together. Like
// CheckFiles, it leaves out those that are a user's or a repository's. It does not report their errors.
func (c *Catalog) AdminOf(paths []string) *Admin {
	paths = lastOfEach(paths, filepath.Clean)
	slices.SortStableFunc(paths, func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) })
	var files []*file
	for _, path := range paths {
		if c.roleOf(path) == roleAdmin {
			files = append(files, readFile(path, roleAdmin))
		}
	}
	admin, _ := newAdmin(files)
	return admin
}

func (c *Catalog) roleOf(path string) role {
	switch {
	case filepath.Base(path) == RepoFile:
		return roleRepo
	case paths.Real(filepath.Clean(c.ArgumentPath(filepath.Dir(path)))) == paths.Real(c.caller.Places.Policies()):
		return roleUser
	}
	return roleAdmin
}

func definitionsIn(dir string) (definitions []*definition) {
	files, _ := readFolder(dir, roleAdmin) // a folder that cannot be listed defines nothing
	for _, f := range files {
		definitions = append(definitions, f.definitions...)
	}
	return definitions
}

func unknownUses(doc *document, known []*definition) (problems []Problem) {
	var names []string
	for _, def := range slices.Concat(known, builtinDefinitions(blockPreset, blockAgent)) {
		if def.block != blockProject {
			names = append(names, def.name)
		}
	}
	var uses []Text
	for _, def := range doc.definitions {
		uses = append(uses, def.settings.Use...)
	}
	for _, settings := range doc.defaults {
		uses = append(uses, settings.Use...)
	}
	for _, use := range uses {
		if !slices.Contains(names, use.Value) && len(problems) < maxProblems {
			problems = append(problems, unknownUse(use, names))
		}
	}
	return problems
}

// Missing reports every path that the project asks for and this host lacks. A start reports only the first.
func (p *Policy) Missing() (problems []Problem) {
	dir := setting.New(p.Project.Dir, Source{Origin: p.Project.Origin, Layer: LayerProject})
	for _, path := range slices.Concat([]Text{dir}, p.Filesystem.Read, p.Filesystem.Write, p.Filesystem.Copy) {
		if _, err := os.Stat(path.Value); errors.Is(err, os.ErrNotExist) && !path.Layer.Optional() {
			problems = append(problems, Problem{path.Origin, path.Value + " does not exist"})
		}
	}
	return problems
}

// ProblemsOf lists the problems in an error from this package. Any other error is one problem at the given origin.
func ProblemsOf(err error, at plan.Origin) (problems []Problem) {
	if invalid, ok := errors.AsType[*Problems](err); ok {
		return invalid.List
	}
	if refusal, ok := errors.AsType[*ceiling.Refusal](err); ok {
		for _, excess := range refusal.List {
			problems = append(problems, Problem{excess.Origin, excess.Summary()})
		}
		return problems
	}
	if err != nil {
		return []Problem{{at, strings.ReplaceAll(err.Error(), "\n  ", "; ")}}
	}
	return nil
}
