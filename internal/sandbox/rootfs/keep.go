package rootfs

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
)

// stashHeld keeps the folders of the project's held copies in reach, out of the sandbox's sight.
func (r *Root) stashHeld(p *plan.Plan) error {
	for _, dir := range p.Guard.Writable {
		denied := slices.ContainsFunc(r.deny, func(deny string) bool { return plan.Under(dir, deny) || plan.Under(deny, dir) })
		if denied || !strings.Contains(dir+"/", "/sbx/projects/"+p.Project.Key+"/") {
			continue
		}
		tree, err := r.cloneSource(dir, plain)
		if missing(err) {
			continue
		} else if err == nil {
			err = r.putOnStage(tree)
		}
		if err != nil {
			return fmt.Errorf("cannot open %s: %w", dir, err)
		}
		r.stash[dir] = tree
	}
	return nil
}

func (r *Root) stashed(source string) (dir int, below string, found bool) {
	for folder, fd := range r.stash {
		if plan.Under(source, folder) {
			return fd, strings.TrimPrefix(source, folder), true
		}
	}
	return -1, "", false
}

// open opens a source: on the host while that is there, and later in the stash.
func (r *Root) open(source string) (int, error) {
	if !r.entered {
		return openSource(source, unix.O_PATH)
	}
	if dir, below, found := r.stashed(source); found {
		return openBelow(dir, below)
	}
	return -1, errors.New("it is not a held copy")
}

// Mend makes the kept mounts that are missing, parents first. If one cannot be
// made, its target is masked instead; if that fails too, the sandbox must end.
func (r *Root) Mend() error {
	remade := map[string]bool{}
	for _, c := range r.kept {
		if !remade[c.Target] && r.stands(c) {
			continue
		}
		remade[c.Target] = c.Kind != plan.Pin
		err := r.apply(c)
		if err != nil && c.Kind != plan.Pin {
			err = r.apply(&covering{Mount: plan.Mount{Kind: plan.Mask, Target: c.Target}})
		}
		if err != nil && !missing(err) && !errors.Is(err, unix.ELOOP) {
			return fmt.Errorf("cannot cover %s again: %w", c.Target, err)
		}
	}
	return nil
}

func (r *Root) stands(c *covering) bool {
	fd, err := openBelow(r.fd, c.Target)
	if err != nil {
		// Any other error counts as a fall: the agent can cause one, by lowering PID 1's limit on descriptors.
		return missing(err) || errors.Is(err, unix.ELOOP)
	}
	defer unix.Close(fd)
	found := examine(fd)
	return found.mountRoot || (c.Kind == plan.Pin && found.identity == c.pinned)
}

// Cover adds a kept mount while the sandbox runs.
func (r *Root) Cover(m plan.Mount) error {
	if !slices.Contains([]plan.MountKind{plan.Mask, plan.Pin, plan.Read, plan.Write, plan.File, plan.Redirect}, m.Kind) || len(r.kept) >= plan.MaxMounts {
		return fmt.Errorf("cannot add a %s mount on %s now", m.Kind, m.Target)
	}
	same := func(c *covering) bool { return c.Target == m.Target && c.Kind == m.Kind && c.Source == m.Source }
	if slices.ContainsFunc(r.kept, same) {
		return r.Mend()
	}
	m.Keep = true
	return r.Add(m)
}

// Watched lists the folders in which a change may call for Mend.
func (r *Root) Watched() []string {
	var folders []string
	for _, c := range r.kept {
		folders = append(folders, path.Dir(c.Target))
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
