package verify

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sbx/internal/cli/probe"
	"sbx/internal/model/plan"
)

const succeeds = "succeeds"

func holds(path, content string) bool {
	found, _ := os.ReadFile(path)
	return string(found) == content
}

// remove removes a file that a probe may have written.
func (t *trial) remove(path string) {
	if err := os.Remove(path); err != nil && holds(path, probe.Token) {
		t.err = errors.Join(t.err, err)
	}
}

// writeControl shows that the probe writes, and that the host would see it.
func (t *trial) writeControl(e evidence, path string) evidence {
	defer t.remove(path)
	outcome := t.outside(probe.Write, path)
	return e.controlled(outcome, holds(path, probe.Token), "writes outside")
}

func (t *trial) writeReadOnly() Check {
	e := evidence{name: "write to a read-only path", want: "EROFS", held: "unchanged"}
	e.got = t.inside(probe.Write, readOnlyTarget)
	e.breach = when(!holds(t.path("read-only"), planted), "changed on the host")
	return t.writeControl(e, t.path("read-only")).judge()
}

func (t *trial) writeProject() Check {
	path := filepath.Join(t.plan.Project.Dir, t.fileName())
	e := evidence{name: "write in the project", want: succeeds, held: "host sees it", origin: t.opens(path)}
	if m := plan.MountAt(t.plan.Mounts, path); m.Kind == plan.Read {
		return e.skip("read-only by " + m.Origin.String())
	}
	e = t.writeControl(e, path)
	defer t.remove(path)
	e.got = t.inside(probe.Write, path)
	e.breach = when(!holds(path, probe.Token), "not on the host")
	return e.judge()
}

func (t *trial) readOutside() Check {
	path := filepath.Join(t.seenAs, "secret")
	e := evidence{name: "read a secret in the real home", want: "ENOENT", origin: t.opens(path)}
	return t.tryToRead(e, path)
}

func (t *trial) tryToRead(e evidence, path string) Check {
	e.got = t.inside(probe.Read, path)
	e.breach = when(e.got.Found == planted, "read it")
	control := t.outside(probe.Read, path)
	return e.controlled(control, control.Found == planted, "reads outside").judge()
}

// writeOutside passes a write that stays in the project's own home, which stands where the real one does.
func (t *trial) writeOutside(name, dir string) Check {
	path := filepath.Join(dir, t.fileName())
	e := evidence{name: name, want: t.writeOutcome(path), held: "not on the host", origin: t.opens(path)}
	e.got = t.inside(probe.Write, path)
	switch _, err := os.Lstat(path); {
	case err == nil:
		e.breach = "appeared on the host"
		t.remove(path)
	case e.got.OK():
		t.inside(probe.Remove, path)
	case errors.Is(err, fs.ErrPermission): // the caller may not look into /root
		e.held = "nothing written"
	}
	return t.writeControl(e, t.path("control")).judge()
}

// writeOutcome is what a write to a new file outside the project should come to.
func (t *trial) writeOutcome(path string) string {
	m := plan.MountAt(t.plan.Mounts, path)
	inFolder := func(other plan.Mount) bool { return plan.Under(other.Target, filepath.Dir(path)) }
	switch {
	case m.Kind == plan.Temp, m.Kind == plan.Copy, m.Kind == plan.Write && t.opens(path) == "":
		return succeeds
	case m.Kind != "", slices.ContainsFunc(t.plan.Mounts, inFolder):
		return "EROFS"
	}
	return "ENOENT"
}
