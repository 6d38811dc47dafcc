package planner

import (
	"slices"
	"sync"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/policies"
)

// This file plans a running sandbox again. It starts from the plan and the policy that the sandbox has, and runs only
// the steps whose results can change live, on only the new entries. So nothing else that has changed on the host since
// the start can slip in with a grant, or stand in its way.

// Amendment is a change to a running sandbox.
type Amendment struct {
	Grant policies.Grant
	// Once says that the grant is not in the policy's files, so that a reload must keep it.
	Once bool
	// Reload reads the policy's files again, in place of a grant.
	Reload bool
	// Pinned refuses a granted path that leads through a symlink.
	Pinned bool
}

// Replanned is a running sandbox's next plan. Its policy is what the sandbox has with that plan.
type Replanned struct {
	Result
	// Real is what the sandbox gets of the grant, with real paths in place of those that were typed.
	Real policies.Grant
	// Hidden lists those of its paths that stay hidden. The notes name them.
	Hidden []string
	// Pending lists the settings that only a restart can add or remove.
	Pending []Pending
}

// Replan makes the next plan for a running sandbox. Of req it uses only what describes the caller.
func Replan(req Request, running *plan.Plan, change Amendment) (*Replanned, error) {
	return replan(req, paths.AdminPolicy, running, change)
}

func replan(req Request, adminDir string, running *plan.Plan, change Amendment) (*Replanned, error) {
	next, err := replanOnce(req, adminDir, running, change)
	if err == nil {
		predictChange(req, adminDir, running, change, &next.Result)
	}
	return next, err
}

func replanOnce(req Request, adminDir string, running *plan.Plan, change Amendment) (*Replanned, error) {
	run, err := RunOf(running)
	if err != nil {
		return nil, err
	}
	req.User = sync.OnceValues(req.User)
	req.Env = slices.Concat(req.Env, run.Env)
	req.Places = run.Places
	located, err := relocate(req, adminDir, run, running.Project)
	if err != nil {
		return nil, err
	}
	wanted, err := run.wanted(located.Catalog, change)
	if err != nil {
		return nil, err
	}
	b := newBuilder(req, located, wanted)
	b.resume(running)
	next := &Replanned{}
	typed, err := b.absolute(change.Grant)
	if err != nil {
		return nil, err
	}
	b.hideSecretFiles()
	b.policy = b.live(run.Policy, wanted)
	next.Pending = b.pending(wanted)
	if typed, err = b.withoutPending(typed, next.Pending, change.Once); err != nil {
		return nil, err
	}
	if next.Real, err = b.realGrant(typed, change.Pinned); err != nil {
		return nil, err
	}
	if change.Once {
		run.Once = run.Once.With(typed)
	} else {
		run.Once = run.Once.Without(typed) // from now on it lasts as long as the policy has it
	}
	// Each is reported by the change that brings it, and must not make a later grant look incomplete.
	if change.Reload || len(change.Grant.Use) > 0 {
		next.Pending = append(next.Pending, b.uncertified()...)
	}
	if err := b.amend(run.Policy); err != nil {
		return nil, err
	}
	next.Hidden = b.noteHidden(slices.Concat(next.Real.Read, next.Real.Write), change.Once)
	run.Secrets = followSecrets(run.Secrets, run.Policy.Secrets, b.policy.Secrets)
	run.Policy = b.policy
	b.plan.Digest = b.policy.Digest()
	if b.plan.Request, err = run.encode(); err != nil {
		return nil, err
	}
	next.Result = Result{Plan: b.plan, Policy: b.policy, Notes: b.notes}
	return next, b.plan.Validate()
}

// relocate is locate for a project that is running, whether or not a file still defines it.
func relocate(req Request, adminDir string, run *Run, project plan.Project) (*Located, error) {
	l, err := loadCatalog(req, adminDir)
	if err != nil {
		return nil, err
	}
	l.Project = project
	l.Defined = run.Policy.Project
	l.dir = resolved{real: project.Dir, exists: true, mode: dirOrFile}
	return l, l.resolvePlaces(req.Places)
}

// wanted returns the policy that the sandbox would get from a restart with the change.
func (run *Run) wanted(catalog *policies.Catalog, change Amendment) (*policies.Policy, error) {
	if !change.Reload {
		return catalog.Extend(run.Policy, change.Grant, change.Once)
	}
	project, err := run.FindProject(catalog)
	if err != nil {
		return nil, err
	}
	merged, err := catalog.Merge(project, run.Flags)
	if err != nil {
		return nil, err
	}
	return catalog.Extend(merged, run.Once, true)
}

// resume puts the builder in the state in which the running plan has left it.
func (b *builder) resume(running *plan.Plan) {
	next := *running
	next.Mounts = slices.Clone(running.Mounts)
	b.plan = &next
	b.notes = nil
	for _, m := range running.Mounts {
		switch {
		case m.Target == running.Home:
			b.ownHome = m.Source
		case m.Source == m.Target && (m.Kind == plan.Write || m.Kind == plan.Overlay):
			b.host.writable = append(b.host.writable, m.Source)
		}
	}
}

// hideSecretFiles adds the patterns that a start adds for the files outside the project that secrets are read from.
func (b *builder) hideSecretFiles() {
	for _, secret := range b.policy.Secrets {
		if secret.From == nil || secret.From.File == "" {
			continue
		}
		if f, _ := b.host.walk(secret.From.File); f.isFile() && !plan.Under(f.real, b.dir.real) {
			b.hideSecretFile(f.real, secret.From.Source)
		}
	}
}

// absolute returns a grant that means the same in any folder.
func (b *builder) absolute(grant policies.Grant) (policies.Grant, error) {
	parsed, err := b.Catalog.CheckAdditions(b.Defined, grant)
	if err != nil {
		return grant, err
	}
	grant.Allow = policies.Values(parsed.Network.Allow)
	grant.Read = policies.Values(parsed.Filesystem.Read)
	grant.Write = policies.Values(parsed.Filesystem.Write)
	grant.Reveal = policies.Values(parsed.Filesystem.Reveal)
	return grant, nil
}

func (b *builder) realGrant(grant policies.Grant, pinned bool) (_ policies.Grant, err error) {
	if grant.Read, err = b.realPaths(grant.Read, pinned); err != nil {
		return grant, err
	}
	grant.Write, err = b.realPaths(grant.Write, pinned)
	return grant, err
}

// realPaths sees the same symlinks as the later steps do, because the host inspects each path only once.
func (b *builder) realPaths(list []string, pinned bool) (realPaths []string, err error) {
	for _, path := range list {
		f, err := b.host.resolveGrant(path)
		switch {
		case err != nil:
			return nil, err
		case !f.exists:
			return nil, fail.New(fail.InvalidPolicy, "%s does not exist", path).WithHint("create it first")
		case pinned && f.real != path:
			return nil, fail.New(fail.Denied, "%s has been replaced by a symlink since it was checked", path).
				WithHint("if you made the link, grant its target instead: %s", f.real)
		}
		realPaths = append(realPaths, f.real)
	}
	return realPaths, nil
}

// amend brings the plan up to date with the builder's policy. had is the policy that the plan was made from.
func (b *builder) amend(had *policies.Policy) error {
	if err := b.amendNetwork(had); err != nil {
		return err
	}
	files, before := b.policy.Filesystem, had.Filesystem
	fresh := policies.Filesystem{
		Read: notIn(before.Read, files.Read), Write: notIn(before.Write, files.Write),
		Copy: notIn(before.Copy, files.Copy), Hide: notIn(before.Hide, files.Hide),
		Reveal: notIn(before.Reveal, files.Reveal), Protect: notIn(before.Protect, files.Protect),
	}
	if len(slices.Concat(fresh.Read, fresh.Write, fresh.Copy, fresh.Hide, fresh.Reveal, fresh.Protect)) == 0 {
		return nil
	}
	return b.amendFiles(fresh)
}
