package policies

import (
	"cmp"
	_ "embed" // for the skeleton
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

//go:embed skeleton.txt
var skeleton string

// Created is what Init has written.
type Created struct {
	Name, Dir, File string
	Presets         []string
	// FormerKey is the key that the directory has had as a path.
	FormerKey string
}

// Init writes a commented policy for a directory. With no name, it takes the directory's.
func (c *Catalog) Init(arg, name string) (Created, error) {
	dir, err := c.RealDir(arg)
	if err != nil {
		return Created{}, err
	}
	made := Created{Name: cmp.Or(name, NameFor(dir)), Dir: dir, Presets: c.suggested(dir), FormerKey: unregistered(dir).Key}
	if err := cmp.Or(c.checkNewDir(dir), c.checkNewName(made.Name)); err != nil {
		return Created{}, err
	}
	quoted := make([]string, len(made.Presets))
	for i, preset := range made.Presets {
		quoted[i] = quote(preset)
	}
	content := fmt.Sprintf(skeleton, made.Name, c.quotePath(dir), strings.Join(quoted, ", "), strings.Join(c.names(blockPreset), ", "))
	made.File, err = c.create(made.Name, content)
	return made, err
}

func (c *Catalog) checkNewDir(dir string) error {
	if plan.Under(paths.Real(c.caller.Places.Home), dir) {
		return fail.New(fail.InvalidPolicy, "%s is your home or holds it, so a sandbox would get your keys and every other project", dir).
			WithHint("run `sbxctl init` in the folder of one project")
	}
	if !utf8.ValidString(dir) {
		return fail.New(fail.Failed, "a policy file is UTF-8 text, and the name of %s is not", dir).WithHint("start it by its path, as in `sbxctl start .`")
	}
	id, _ := identify(dir)
	if names := c.registrations(id)[id]; len(names) > 0 {
		project, err := c.findName(names[0])
		return cmp.Or[error](err, fail.New(fail.Failed, "%s is the project %s already, at %s", dir, project.Name, project.Origin).
			WithHint("edit that file, or run `sbxctl start %s`", project.Name))
	}
	return nil
}

func (c *Catalog) checkNewName(name string) error {
	if _, err := parseName(name); err != nil {
		return fail.New(fail.Failed, "%v", err).WithHint("try `sbxctl init %s`", text.Shell(NameFor(name)))
	}
	switch found, problems := c.lookup(declaration{project: true, name: name}); {
	case len(problems) > 0:
		return invalidPolicy(problems...)
	case len(found) > 0:
		return fail.New(fail.Failed, "there is a project %s already, at %s, for %s", name, found[0].origin, found[0].dir.Value).
			WithHint("give this one another name: `sbxctl init NAME`")
	}
	return nil
}

// create writes a new policy file of the user's, and never over another.
func (c *Catalog) create(name, content string) (string, error) {
	path := filepath.Join(c.caller.Places.Policies(), name+extension)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", fmt.Errorf("cannot write the policy: %w", err)
	}
	switch err := writeBeside(path, content, os.Link); {
	case errors.Is(err, fs.ErrExist):
		return "", fail.New(fail.Failed, "%s exists already", path).WithHint("edit it, or choose another name: `sbxctl init NAME`")
	case err != nil:
		return "", fmt.Errorf("cannot write %s: %w", path, err)
	}
	return path, nil
}
