// Package planner turns a project's policy and this host into a plan.
//
// It runs as the user, never as root. It knows nothing of HCL, of systemd or of
// any one agent, and it believes nothing that a sandbox could have written.
package planner

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/review"
	"sbx/policies"
)

// Request is one call of `sbxctl start`.
type Request struct {
	// Project is a name, or a path if it is "." or holds a slash.
	Project string
	// Command is empty for the user's shell.
	Command []string
	// Cwd, Env and Umask are the caller's.
	Cwd   string
	Env   []string
	Umask uint32
	// User looks the caller up. It may be slow, and is called beside other work.
	User    func() (account.User, error)
	Places  paths.User
	Backend string
	// Stored names the secrets that have a value: the project's own, and the
	// defaults. If it is nil, every secret counts as stored.
	Stored func(key string) (own, defaults []string, err error)

	// Read, Write, Allow, SetEnv, Publish and HostPorts are the flags for one run.
	Read, Write, Allow, SetEnv []string
	Publish, HostPorts         []uint16
	Detach, Review, Ask        bool
	// DryRun creates nothing on the host.
	DryRun bool
	// MayGuess leaves the search of a large project for hidden files to Result.Confirm.
	MayGuess bool
}

// Result is a plan, and what to tell the user about it.
type Result struct {
	Plan   *plan.Plan
	Policy *policies.Policy
	// Notes are for standard error, unless the user asked for quiet.
	Notes []string
	// Confirm must return nil before anything runs under a plan that was made with MayGuess. Its error is plan.ErrStale.
	Confirm func() error
}

// builder is the state of one Build.
type builder struct {
	*Located
	req    Request
	policy *policies.Policy
	plan   *plan.Plan
	env    map[string]string
	notes  []string
	// search looks for files to hide and protect, beside the other work.
	search *review.Search
	// stored waits for the names of the secrets that have a value.
	stored func() ([]string, error)
	// routes lists what is shown under a name that leads through symlinks.
	routes []route
	// prefixes lists the installations that have been looked at.
	prefixes []string
	// ownHome is the real path of the project's own home on the host.
	ownHome string
	// repo is the git repository that the project lies in.
	repo repository
	// gitFiles counts the files that git's configuration names.
	gitFiles int
	// earlier lists the keys of the projects whose sandboxes have had this directory.
	earlier []string
}

// Build makes the plan for a request.
func Build(req Request) (*Result, error) { return build(req, paths.AdminPolicy) }

func build(req Request, adminDir string) (*Result, error) {
	req.User = inBackground(req.User)
	located, err := locate(req, adminDir)
	if err != nil {
		return nil, err
	}
	search := review.Begin(located.Project, req.Places, req.MayGuess)
	policy, err := located.Catalog.Merge(located.Defined, req.run())
	if err != nil {
		return nil, err
	}
	b := newBuilder(req, located, policy)
	b.search = search
	for _, step := range b.steps() {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return &Result{Plan: b.plan, Policy: policy, Notes: b.notes, Confirm: search.Confirm}, nil
}

func newBuilder(req Request, located *Located, policy *policies.Policy) *builder {
	limits := policy.Limits
	b := &builder{Located: located, req: req, policy: policy, env: map[string]string{}, notes: policy.Notes()}
	b.plan = &plan.Plan{
		ID:      plan.NewID(),
		Project: located.Project,
		Home:    located.home.real,
		GID:     uint32(os.Getgid()),
		Nested:  policy.Nested.Value,
		Detach:  req.Detach,
		Review:  req.Review,
		Digest:  policy.Digest(),
		Limits:  plan.Limits{Memory: limits.Memory.Value, CPUs: limits.CPUs.Value, Tasks: limits.Tasks.Value, Runtime: limits.Runtime.Value},
	}
	b.stored = b.askStore()
	return b
}

// steps is in an order that matters: what is writable is known before anything
// else is resolved, and what waits for another process comes late.
func (b *builder) steps() []func() error {
	return []func() error{
		b.passEnv,
		b.showSystem,
		b.showHome,
		b.showWritable,
		b.showReadable,
		b.showRepository,
		b.showToolchains,
		b.showTerminal,
		b.connect,
		b.deliverSecrets,
		b.trustRoots,
		b.configureGit,
		b.describeUser,
		b.chooseCommand,
		b.followRoutes,
		b.showCopies,
		b.welcomeAgents,
		b.guardOwnFiles,
		b.guardPatterns,
		b.finish,
	}
}

func (b *builder) finish() error {
	b.plan.Command.Env = b.environment()
	b.plan.Mounts = arrange(b.plan.Mounts)
	// Package review must copy none of these. The backend sets the bounds anew.
	for _, path := range b.policy.Denied() {
		b.plan.Bounds.Deny = append(b.plan.Bounds.Deny, paths.Real(path))
	}
	if err := b.record(b.host.writable); err != nil {
		return err
	}
	notes, err := b.search.Prepare(b.plan, b.req.DryRun)
	if err == nil {
		b.notes, err = append(b.notes, notes...), cmp.Or(b.trackLinks(), b.plan.Validate())
	}
	if err != nil {
		return cmp.Or(b.search.Confirm(), err) // the fault may be a guess's
	}
	return nil
}

func (b *builder) record(writable []string) error {
	if b.req.DryRun {
		return nil
	}
	return b.host.ledger.record(b.Project.Key, writable)
}

func (b *builder) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(b.notes, note) {
		b.notes = append(b.notes, note)
	}
}

func (r *Request) run() policies.Run {
	run := policies.Run{
		Backend: r.Backend, Read: r.Read, Write: r.Write, Allow: r.Allow, Env: r.SetEnv,
		Publish: r.Publish, HostPorts: r.HostPorts,
	}
	if len(r.Command) > 0 {
		run.Command = r.Command[0]
	}
	return run
}

func (r *Request) getenv(name string) string {
	for _, entry := range slices.Backward(r.Env) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// inBackground starts work, and returns a function that waits for its result.
func inBackground[T any](work func() (T, error)) func() (T, error) {
	wait := sync.OnceValues(work)
	go func() { _, _ = wait() }()
	return wait
}
