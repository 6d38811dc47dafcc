// Package planner turns a project's policy and the state of this host into a plan for a sandbox.
//
// It runs as the user, never as root. It knows nothing about HCL, systemd or any particular agent, and it trusts
// nothing that a sandbox could have written.
//
// A "real" path is one with no symlinks in it. To "show" a host path is to mount it in the sandbox. A project's "own
// home" is the folder that its sandboxes see in place of the user's home.
package planner

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/snapshot"
	"sbx/policies"
)

// Request is one call of `sbxctl start`.
type Request struct {
	// Project is a name, or a path if it is "." or contains a slash.
	Project string
	// Command is empty to run the user's shell.
	Command []string
	// Cwd, Env and Umask are the caller's.
	Cwd   string
	Env   []string
	Umask uint32
	// User looks up the caller's account.
	User    func() (account.User, error)
	Places  paths.User
	Backend string
	// Stored lists the secrets that have a value: the project's own, and the user's defaults. If it is nil, every
	// secret is assumed to have one.
	Stored func(key string) (own, defaults []string, err error)

	// Read, Write, Allow, SetEnv, Publish, HostPorts, NoSnapshot and Containers are the flags for one run.
	Read, Write, Allow, SetEnv []string
	Publish                    []string
	HostPorts                  []uint16
	NoSnapshot, Containers     bool
	Detach, Review, Ask        bool
	// Resume names the layer in which a run under Review continues.
	Resume string
	// Use names presets for one run.
	Use []string
	// Dir is a folder to run in, in place of the project's own. Worktree is the branch of a worktree to run in.
	Dir, Worktree string
	// DryRun creates nothing on the host.
	DryRun bool
	// OverBus is true for a D-Bus Start, which has neither the caller's environment nor their standard error.
	OverBus bool
	// Progress, if set, is told how a slow snapshot is getting on.
	Progress snapshot.Progress

	// enforcing names a ceiling whose enforce = false is ignored.
	enforcing string
}

// Result is a plan, and what to tell the user about it.
type Result struct {
	Plan   *plan.Plan
	Policy *policies.Policy
	// Notes are for standard error, unless the user asked for quiet.
	Notes []string

	host *host
}

// builder is the state of one Build.
type builder struct {
	*Located
	req    Request
	policy *policies.Policy
	plan   *plan.Plan
	env    map[string]string
	notes  []string
	// routes lists the mounted paths that the host reaches through symlinks.
	routes []route
	// prefixes lists the installation prefixes that have been handled.
	prefixes []string
	// ownHome is the real path of the project's own home on the host.
	ownHome string
	// repo is the git repository that contains the project.
	repo repository
	// gitFiles counts the files generated for git's configuration to refer to.
	gitFiles int
	// earlier lists the keys of the projects whose sandboxes could already write to this directory.
	earlier []string
	// agents holds the user's settings for each agent of the policy.
	agents []*agentSettings
	// leftOut lists what the sandbox does not get of the user's setup.
	leftOut []string
	// stores caches credentialStores.
	stores []string
	// referred holds the real paths that showReferenced has handled.
	referred map[string]bool
	// redirected holds the names of the secrets that go to a provider's base URL.
	redirected map[string]bool
	// yielded holds the names of the agents' secrets that were left out for a managed one.
	yielded []string
	// secretsAsWritten holds the policy's secrets before any was redirected.
	secretsAsWritten []policies.Secret
	// behindCeilings is true for a running sandbox that lacks some of the ceilings' hide or protect patterns.
	behindCeilings bool
}

// Build makes the plan for a request.
func Build(req Request) (*Result, error) { return build(req, paths.AdminPolicy) }

func build(req Request, adminDir string) (*Result, error) {
	result, err := buildOnce(req, adminDir)
	if err == nil {
		predictStart(req, adminDir, result)
	}
	return result, err
}

func buildOnce(req Request, adminDir string) (*Result, error) {
	b, err := start(req, adminDir)
	if err != nil {
		return nil, err
	}
	if err := run(b.steps()...); err != nil {
		b.abandonWorktree()
		return nil, err
	}
	return &Result{Plan: b.plan, Policy: b.policy, Notes: b.notes, host: b.host}, nil
}

// start finds the project and merges its policy.
func start(req Request, adminDir string) (*builder, error) {
	req.User = sync.OnceValues(req.User)
	located, err := locate(req, adminDir)
	if err == nil && req.Worktree != "" {
		return located.beginInWorktree(req)
	}
	if err != nil {
		return nil, err
	}
	return located.begin(req)
}

func (l *Located) begin(req Request) (*builder, error) {
	policy, err := l.Catalog.Merge(l.Defined, req.run())
	if err != nil {
		return nil, err
	}
	return newBuilder(req, l, policy), nil
}

func run(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func newBuilder(req Request, located *Located, policy *policies.Policy) *builder {
	limits := policy.Limits
	b := &builder{Located: located, req: req, policy: policy, env: map[string]string{}, notes: policy.Notes()}
	b.notes = append(b.notes, located.remarks...)
	b.referred = map[string]bool{}
	b.redirected = map[string]bool{}
	b.secretsAsWritten = slices.Clone(policy.Secrets)
	b.plan = &plan.Plan{
		ID:         located.id,
		Project:    located.Project,
		Home:       located.home.real,
		GID:        uint32(os.Getgid()),
		Nested:     policy.UserNamespaces(),
		Containers: policy.Containers.Value,
		Detach:     req.Detach,
		Review:     req.Review,
		Snapshot:   policy.Snapshot.Value,
		Digest:     policy.Digest(),
		Limits: plan.Limits{
			Memory:  limits.Memory.Value,
			CPUs:    limits.CPUs.Value,
			Tasks:   limits.Tasks.Value,
			Runtime: limits.Runtime.Value,
		},
	}
	return b
}

// steps lists the stages of a build. The order matters: the writable paths must be known before any other path is
// resolved, and all mounts must exist before anything is hidden or protected.
func (b *builder) steps() []func() error {
	return []func() error{
		b.passEnv,
		b.showSystem,
		b.showHome,
		b.showWritable,
		b.showReadable,
		b.hideOtherCheckouts,
		b.showRepository,
		b.planWorktree,
		b.showToolchains,
		b.showSbxctl,
		b.addEngine,
		b.showTerminal,
		b.configureNetwork,
		b.readAgentSettings,
		b.useProviders,
		b.deliverSecrets,
		b.checkProviderKeys,
		b.checkOwnSandboxes,
		b.trustCertificates,
		b.noteRegistries,
		b.configureGit,
		b.generateAccounts,
		b.chooseCommand,
		b.showAgentFiles,
		b.addHints,
		b.standInForAgents,
		b.followRoutes,
		b.showCopies,
		b.prepareAgents,
		b.tellAgents,
		b.protectOwnFiles,
		b.applyPatterns,
		b.noteProtectedInBranch,
		b.wrapGit,
		b.finish,
		b.reportLeftOut,
	}
}

func (b *builder) finish() error {
	b.plan.Command.Env = b.environment()
	b.plan.Mounts = arrange(b.plan.Mounts)
	// Package monitor must not copy denied paths. The backend later sets the bounds again itself.
	for _, path := range b.policy.Denied() {
		b.plan.Bounds.Deny = append(b.plan.Bounds.Deny, paths.Real(path))
	}
	if err := b.record(b.host.writable); err != nil {
		return err
	}
	options := monitor.Options{DryRun: b.req.DryRun, Progress: b.req.Progress, Backend: b.req.Backend}
	options.Resume, options.OverBus = b.req.Resume, b.req.OverBus
	notes, err := monitor.Prepare(b.plan, b.req.Places, options)
	if err != nil {
		return err
	}
	b.notes = append(b.notes, notes...)
	if err := b.trackLinks(); err != nil {
		return err
	}
	if err := b.keepRun(); err != nil {
		return err
	}
	return b.plan.Validate()
}

// record adds writable paths and any new facts to the write history.
func (b *builder) record(writable []string) error {
	if b.req.DryRun {
		return nil
	}
	return b.host.history.record(b.Project.Key, writable)
}

// note adds a message for the user, unless it is a duplicate.
func (b *builder) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(b.notes, note) {
		b.notes = append(b.notes, note)
	}
}

func (r *Request) run() policies.Run {
	run := policies.Run{
		Backend: r.Backend, Read: r.Read, Write: r.Write, Allow: r.Allow, Env: r.SetEnv, Use: r.Use,
		Publish: r.Publish, HostPorts: r.HostPorts, NoSnapshot: r.NoSnapshot, Containers: r.Containers,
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
