package policies

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

// IsPath reports whether a PROJECT on the command line is a path, and not a name.
func IsPath(arg string) bool { return arg == "." || arg == ".." || strings.Contains(arg, "/") }

// Find takes a name, or a path if arg is "." or holds a slash.
func (c *Catalog) Find(arg string) (Project, error) {
	if IsPath(arg) {
		return c.findPath(arg)
	}
	return c.findName(arg)
}

func (c *Catalog) findName(name string) (Project, error) {
	found, problems := c.lookup(declaration{project: true, name: name})
	if len(problems) > 0 {
		return Project{}, invalidPolicy(problems...)
	}
	if len(found) > 0 {
		return c.project(found[0])
	}
	missing := fail.New(fail.NotFound, "there is no project %.80q%s", name, didYouMean(name, c.names(blockProject)))
	if problems := c.broken(); len(problems) > 0 {
		return Project{}, invalid(missing.Cause+"\n  it may be in a file that is broken:", problems)
	}
	if info, err := os.Stat(filepath.Join(c.caller.Cwd, name)); err == nil && info.IsDir() && name != "" {
		return Project{}, missing.WithHint("for the directory, write %s", text.Shell("./"+name))
	}
	return Project{}, missing.WithHint("run `sbxctl init` in its directory, or give a path such as `.`; `sbxctl projects` lists the names")
}

// RealDir resolves a directory that is named on the command line.
func (c *Catalog) RealDir(arg string) (string, error) {
	dir, err := filepath.EvalSymlinks(c.argumentPath(arg))
	if err != nil {
		return "", fail.New(fail.NotFound, "cannot use the directory %s: %v", arg, err)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || !filepath.IsAbs(dir) {
		return "", fail.New(fail.NotFound, "%s is not a directory", arg)
	}
	return dir, nil
}

// argumentPath leaves $NAME alone: the shell has had its turn.
func (c *Catalog) argumentPath(arg string) string {
	switch {
	case arg == "~" || strings.HasPrefix(arg, "~/"):
		return c.caller.Places.Home + arg[1:]
	case filepath.IsAbs(arg):
		return arg
	}
	return c.caller.Cwd + "/" + arg
}

func (c *Catalog) findPath(arg string) (Project, error) {
	dir, err := c.RealDir(arg)
	if err != nil {
		return Project{}, err
	}
	var above []fileID
	for at := dir; at != "/"; at = filepath.Dir(at) {
		id, _ := identify(at)
		above = append(above, id)
	}
	registered := c.registrations(above...)
	for _, id := range above {
		if names := registered[id]; len(names) == 1 {
			return c.findName(names[0])
		} else if len(names) > 1 {
			return Project{}, fail.New(fail.InvalidPolicy, "%s belongs to the projects %s", dir, inWords(names, "and")).WithHint("give the name in place of the path")
		}
	}
	if problems := c.broken(); len(problems) > 0 {
		return Project{}, invalid("cannot tell whether "+text.Line(dir)+" is a project's directory while a policy file is broken", problems)
	}
	return unregistered(dir), nil
}

type fileID struct{ device, inode uint64 }

func identify(path string) (fileID, bool) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return fileID{stat.Dev, stat.Ino}, err == nil
}

// registrations maps each wanted directory to its projects: the administrator's if
// it has any, else the user's. It decodes no file, so it takes in those with a wrong value.
func (c *Catalog) registrations(wanted ...fileID) map[fileID][]string {
	locate := func(written string) (fileID, bool) {
		dir, err := c.expander("").path(written)
		id, exists := identify(dir)
		return id, err == nil && isRooted(written) && exists && slices.Contains(wanted, id)
	}
	users, admins := map[fileID][]string{}, map[fileID][]string{}
	note := func(into map[fileID][]string, name, written string) {
		if id, ok := locate(written); ok && !slices.Contains(into[id], name) {
			into[id] = append(into[id], name)
		}
	}
	for _, f := range c.files {
		if dirs, sure := directories(f.source); sure && !slices.ContainsFunc(dirs, func(dir string) bool { _, ok := locate(dir); return ok }) {
			continue
		}
		for _, n := range f.nodes() {
			at := slices.IndexFunc(n.items, func(item node) bool { return item.name == "dir" })
			if n.name == blockProject && len(n.labels) == 1 && at >= 0 && c.admin.definitions[declaration{true, n.labels[0]}] == nil {
				note(users, n.labels[0], n.items[at].text)
			}
		}
	}
	for _, def := range c.admin.definitions {
		note(admins, def.name, def.dir.Value)
	}
	for id, names := range admins {
		users[id] = slices.Sorted(slices.Values(names))
	}
	return users
}

// unregistered gives a directory a key that no name and no other directory has.
func unregistered(dir string) Project {
	name, sum := NameFor(dir), sha256.Sum256([]byte(dir))
	return Project{Name: name, Key: name + "@" + hex.EncodeToString(sum[:8]), Dir: dir, Origin: plan.Origin{File: "the command line"}}
}

// NameFor makes a project's name from a directory's.
func NameFor(dir string) string {
	const longest = 48
	unaccented := slices.DeleteFunc([]rune(norm.NFD.String(filepath.Base(dir))), func(r rune) bool { return unicode.Is(unicode.Mn, r) })
	words := strings.FieldsFunc(string(unaccented), func(r rune) bool { return r > 'z' || (r != '.' && !isWordByte(byte(r))) })
	name := strings.TrimLeft(strings.Join(words, "-"), ".-")
	if name == "" {
		return blockProject
	}
	return name[:min(len(name), longest)]
}
