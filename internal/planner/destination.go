package planner

import (
	"fmt"
	"path/filepath"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
)

// Destination is where a file that sbxctl writes for the user really goes.
type Destination struct {
	Real string
	// Exposed says that a sandbox can write there, or once could. Whatever is at Real must then be replaced, and
	// never opened.
	Exposed bool
}

// Destination resolves an absolute path. It follows no symlink that a sandbox could have made, since the sandbox would
// then choose which file is overwritten.
func (r *Result) Destination(path string) (Destination, error) {
	dir, name := filepath.Split(path)
	f, err := r.host.walk(dir)
	if f.real = filepath.Join(f.real, name); err == nil && !r.host.sandboxWritable(f.real) {
		f, err = r.host.walk(path)
	}
	if r.host.attackerControlled(f) {
		return Destination{}, fail.New(fail.Denied, "it leads through a symlink that a sandbox could have made").
			WithHint("if you made the link, name its target instead: %s", f.real)
	}
	return Destination{f.real, r.host.sandboxWritable(f.real)}, err
}

// Ignore has git in the sandbox ignore a file, so that the agent does not commit, stash or clean it away by accident.
func (r *Result) Ignore(path string) {
	for i, m := range r.Plan.Mounts {
		if m.Target == r.Plan.Guard.Excludes && plan.UnderAny(path, r.host.writable) {
			r.Plan.Mounts[i].Data = fmt.Appendf(slices.Clip(m.Data), "\n%s", git.IgnoreLine(path, r.Plan.Project.Dir))
		}
	}
}
