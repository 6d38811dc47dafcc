package policies

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

// Additions is what Add puts into a project's block. Paths are absolute.
type Additions struct {
	Allow, Read, Write, Use []string
	HostPorts               []uint16
}

// Add edits the file that defines the project, and returns its path. It keeps
// comments, skips what is there, and refuses what is above a ceiling.
func (c *Catalog) Add(project Project, more Additions) (file string, err error) {
	if err := project.CheckEditable(); err != nil {
		return "", err
	}
	wanted, err := c.checkAdditions(project, more)
	if err != nil {
		return "", err
	}
	file = project.definition.origin.File
	// A dotfiles repository links the file into place, and the link must stay.
	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return "", fmt.Errorf("cannot edit the policy: %w", err)
	}
	unlock, err := lockDir(filepath.Dir(target))
	if err != nil {
		return "", err
	}
	defer unlock()
	return file, c.rewrite(target, project, wanted)
}

// CheckEditable says why Add cannot change the project's policy, and what to do instead.
func (p Project) CheckEditable() error {
	switch {
	case p.definition == nil:
		return fail.New(fail.NotFound, "%s has no policy file to add to", p.Dir).WithHint("write one with `sbxctl init --dir %s`", text.Shell(p.Dir))
	case p.definition.role == roleAdmin:
		return fail.New(fail.Denied, "the project %s is the administrator's, at %s", p.Name, p.definition.origin).
			WithHint("ask for the change there; for one run, use `sbxctl allow --once` or the flags of `sbxctl start`")
	}
	return nil
}

func (c *Catalog) checkAdditions(project Project, more Additions) (*Settings, error) {
	m, err := c.newMerger(project)
	if err != nil {
		return nil, err
	}
	m.flags(Run{Read: more.Read, Write: more.Write, Allow: more.Allow, HostPorts: more.HostPorts})
	wanted := &m.policy.Settings
	for _, name := range more.Use {
		wanted.Use = append(wanted.Use, Text{name, flagSource("use")})
		m.resolve(wanted.Use[len(wanted.Use)-1])
	}
	if len(m.problems) > 0 {
		return nil, invalid("cannot add that to the policy", m.problems)
	}
	for _, list := range wanted.textLists() {
		for i := range *list.values {
			(*list.values)[i].Origin = plan.Origin{File: "this change"}
		}
	}
	wanted.compact()
	m.judge.check(wanted)
	return wanted, m.judge.refusal()
}

// lockDir makes two edits take turns. The file itself cannot hold the lock, since it is replaced.
func lockDir(dir string) (unlock func(), err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot edit the policy: %w", err)
	}
	// A file system without locks still gets whole files.
	for errors.Is(unix.Flock(int(folder.Fd()), unix.LOCK_EX), unix.EINTR) {
		continue
	}
	return func() { _ = folder.Close() }, nil
}

// rewrite reads the file anew, since it may have changed while the user was asked.
func (c *Catalog) rewrite(path string, project Project, wanted *Settings) error {
	source, err := readSource(path, 0)
	present, err := c.settingsIn(newFile(path, source, err, roleUser), project)
	if err != nil {
		return err
	}
	edited := source
	for _, change := range []insertion{
		{"", "use", missing(wanted.Use, present.Use, quote)},
		{"filesystem", "read", missing(wanted.Filesystem.Read, present.Filesystem.Read, c.quotePath)},
		{"filesystem", "write", missing(wanted.Filesystem.Write, present.Filesystem.Write, c.quotePath)},
		{"network", "allow", missing(wanted.Network.Allow, present.Network.Allow, quote)},
		{"network", "host_ports", missing(wanted.Network.HostPorts, present.Network.HostPorts, func(p uint16) string { return strconv.Itoa(int(p)) })},
	} {
		if edited, err = change.into(edited, project.Name); err != nil {
			return fmt.Errorf("cannot edit %s, which is unchanged: %w", path, err)
		}
	}
	if edited == source {
		return nil
	}
	if _, err := c.settingsIn(newFile(path, edited, checkSize(edited), roleUser), project); err != nil {
		return fmt.Errorf("cannot edit %s, which is unchanged: %w", path, err)
	}
	if err := unix.Access(path, unix.W_OK); err != nil {
		return fail.New(fail.Failed, "cannot write %s: %v", path, err).WithHint("make the change where the file comes from, or make it writable")
	}
	return replaceFile(path, edited)
}

func checkSize(source string) error {
	if len(source) > maxFileSize {
		return errors.New("the file would be larger than 1 MiB")
	}
	return nil
}

func (c *Catalog) settingsIn(f *file, project Project) (Settings, error) {
	if problems := f.document().problems; len(problems) > 0 {
		return Settings{}, invalidPolicy(problems...)
	}
	found, _ := f.defines(declaration{project: true, name: project.Name})
	if len(found) != 1 {
		return Settings{}, fail.New(fail.NotFound, "%s no longer defines the project %s", f.path, project.Name)
	}
	settings, _ := c.expander(project.Dir).settings(found[0].settings)
	return settings, nil
}

func missing[T comparable](wanted, present []Value[T], write func(T) string) (literals []string) {
	have := Values(present)
	for _, v := range wanted {
		if !slices.Contains(have, v.Value) {
			literals = append(literals, write(v.Value))
		}
	}
	return literals
}
