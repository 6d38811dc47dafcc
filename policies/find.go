package policies

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/internal/model/text"
)

// IsPath reports whether a PROJECT on the command line is a path rather than a name.
func IsPath(arg string) bool { return arg == "." || arg == ".." || strings.Contains(arg, "/") }

// Find returns the project for a PROJECT on the command line, which is a name or a path.
func (c *Catalog) Find(arg string) (Project, error) {
	if IsPath(arg) {
		return c.findPath(arg)
	}
	return c.findName(arg)
}

func (c *Catalog) findName(name string) (Project, error) {
	found, problems := c.lookup(definitionKey{project: true, name: name})
	if len(problems) > 0 {
		return Project{}, invalidPolicy(problems...)
	}
	if len(found) > 0 {
		return c.project(found[0])
	}
	missing := fail.New(fail.NotFound, "there is no project %.80q%s", name, didYouMean(name, c.names(blockProject)))
	if problems := c.fileProblems(); len(problems) > 0 {
		return Project{}, invalid(missing.Cause+"\n  it may be in a file that is broken:", problems)
	}
	if info, err := os.Stat(filepath.Join(c.caller.Cwd, name)); err == nil && info.IsDir() && name != "" {
		return Project{}, missing.WithHint("for the directory, write %s", text.Shell("./"+name))
	}
	return Project{}, missing.WithHint(
		"run `sbxctl init` in its directory, or give a path such as `.`; `sbxctl projects` lists the names")
}

// DirOf returns the dir attribute of the project with this name, as written. It is unset if there is no such project.
func (c *Catalog) DirOf(name string) (Text, error) {
	found, problems := c.lookup(definitionKey{project: true, name: name})
	switch {
	case len(problems) > 0:
		return Text{}, invalidPolicy(problems...)
	case len(found) == 0:
		return Text{}, nil
	}
	return found[0].dir, nil
}

// RealDir resolves a directory that is named on the command line.
func (c *Catalog) RealDir(arg string) (string, error) {
	dir, err := filepath.EvalSymlinks(c.ArgumentPath(arg))
	if err != nil {
		return "", fail.New(fail.NotFound, "cannot use the directory %s: %v", arg, err)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || !filepath.IsAbs(dir) {
		return "", fail.New(fail.NotFound, "%s is not a directory", arg)
	}
	return dir, nil
}

// ArgumentPath makes a command-line path absolute. It leaves $NAME alone, because the shell has expanded variables.
func (c *Catalog) ArgumentPath(arg string) string {
	switch {
	case arg == "~" || strings.HasPrefix(arg, "~/"):
		return c.caller.Places.Home + arg[1:]
	case filepath.IsAbs(arg):
		return arg
	}
	return c.caller.Cwd + "/" + arg
}

// findPath returns the project that is registered for the directory or for its nearest parent.
func (c *Catalog) findPath(arg string) (Project, error) {
	dir, err := c.RealDir(arg)
	if err != nil {
		return Project{}, err
	}
	registered := c.namesByDir()
	for parent := dir; parent != "/"; parent = filepath.Dir(parent) {
		id, _ := identify(parent)
		names := registered[id]
		if len(names) == 1 {
			return c.findName(names[0])
		}
		if len(names) > 1 {
			list := setting.QuoteList(names, "and")
			return Project{}, fail.New(fail.InvalidPolicy, "%s belongs to the projects %s", dir, list).
				WithHint("give the name instead of the path")
		}
	}
	if problems := c.fileProblems(); len(problems) > 0 {
		summary := "cannot tell whether " + text.Line(dir) + " is a project's directory while a policy file is broken"
		return Project{}, invalid(summary, problems)
	}
	return Unregistered(dir), nil
}

// NamesAt lists the projects that are registered for exactly this directory.
func (c *Catalog) NamesAt(dir string) []string {
	id, _ := identify(dir)
	return c.namesByDir()[id]
}

type fileID struct{ device, inode uint64 }

func identify(path string) (id fileID, exists bool) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return fileID{stat.Dev, stat.Ino}, err == nil
}

// namesByDir maps each registered directory to the names of its projects: the administrator's if there are any,
// otherwise the user's. It reads the syntax tree rather than the definitions, to include projects that have errors.
func (c *Catalog) namesByDir() map[fileID][]string {
	register := func(into map[fileID][]string, name, dirAttribute string) {
		dir, err := c.expander("").Path(dirAttribute)
		if err != nil || !setting.IsRooted(dirAttribute) {
			return
		}
		if id, exists := identify(dir); exists && !slices.Contains(into[id], name) {
			into[id] = append(into[id], name)
		}
	}
	names := map[fileID][]string{}
	for _, f := range c.files {
		for _, n := range f.nodes {
			dir, hasDir := n.child("dir")
			if n.name != blockProject || len(n.labels) != 1 || !hasDir {
				continue
			}
			if c.admin.definitions[definitionKey{project: true, name: n.labels[0]}] == nil {
				register(names, n.labels[0], dir.text)
			}
		}
	}
	adminNames := map[fileID][]string{}
	for _, def := range c.admin.definitions {
		register(adminNames, def.name, def.dir.Value)
	}
	for id, list := range adminNames {
		names[id] = slices.Sorted(slices.Values(list))
	}
	return names
}

// Unregistered returns the project for a real directory that no policy file defines. Its key differs from every
// project name, and from the key of every other directory.
func Unregistered(dir string) Project {
	name := NameFor(dir)
	sum := sha256.Sum256([]byte(dir))
	key := name + "@" + hex.EncodeToString(sum[:8])
	return Project{Name: name, Key: key, Dir: dir, Origin: plan.Origin{File: "the command line"}}
}

// parseState accepts the key that Unregistered gives a directory.
func parseState(s string) (string, error) {
	if !plan.ValidKey(s) || strings.Index(s, "@") < 1 {
		const format = `%.80q is not a key that sbxctl wrote, such as "shop@0123456789abcdef": ` +
			"remove the line for a new home"
		return "", fmt.Errorf(format, s)
	}
	return s, nil
}

// NameFor derives a valid project name from the name of a directory.
func NameFor(dir string) string {
	const maxLength = 48
	decomposed := []rune(norm.NFD.String(filepath.Base(dir)))
	unaccented := slices.DeleteFunc(decomposed, func(r rune) bool { return unicode.Is(unicode.Mn, r) })
	words := strings.FieldsFunc(string(unaccented), func(r rune) bool { return r != '.' && !isWordChar(r) })
	name := strings.TrimLeft(strings.Join(words, "-"), ".-")
	if name == "" {
		return blockProject
	}
	return name[:min(len(name), maxLength)]
}
