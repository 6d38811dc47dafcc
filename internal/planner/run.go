package planner

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/compact"
	"sbx/policies"
)

const runVersion = 1

// Run is what the planner keeps in a plan's Request, to plan the sandbox again while it runs.
type Run struct {
	Version int
	Places  paths.User
	// Env holds those of the start's variables that say where files are. No other value is kept.
	Env []string
	// Flags are those of the start, with absolute paths.
	Flags policies.Run
	// Once is what has been granted since, and is not in the policy's files.
	Once policies.Grant
	// Policy is what the sandbox has now. Its secrets are as the policy has them, and Secrets has them with the hosts
	// that a provider's base URL has given them.
	Policy  *policies.Policy
	Secrets []policies.Secret
}

// notKept stands for the value of a variable that was set on the command line, which may be a secret.
const notKept = "..."

// keepRun stores the run in the plan.
func (b *builder) keepRun() (err error) {
	policy := *b.policy
	policy.Secrets = b.secretsAsWritten
	policy.Env.Set = slices.Clone(policy.Env.Set)
	for i, v := range policy.Env.Set {
		if v.Layer == policies.LayerFlag {
			policy.Env.Set[i].Value = notKept
		}
	}
	run := Run{Version: runVersion, Places: b.req.Places, Flags: b.req.run(), Policy: &policy}
	run.Secrets = b.policy.Secrets
	run.Flags.Read = flagged(policy.Filesystem.Read)
	run.Flags.Write = flagged(policy.Filesystem.Write)
	run.Flags.Env = slices.Clone(run.Flags.Env)
	for i, arg := range run.Flags.Env {
		if name, _, isSet := strings.Cut(arg, "="); isSet {
			run.Flags.Env[i] = name + "=" + notKept
		}
	}
	names := slices.Clone(socketVariables)
	for name := range b.pathVariables.Range {
		names = append(names, name.(string))
	}
	for _, name := range names {
		run.Env = append(run.Env, name+"="+b.req.getenv(name))
	}
	b.plan.Request, err = run.encode()
	return err
}

func flagged(list []policies.Text) (values []string) {
	for _, entry := range list {
		if entry.Layer == policies.LayerFlag {
			values = append(values, entry.Value)
		}
	}
	return values
}

func (run *Run) encode() ([]byte, error) { return compact.Marshal(run) }

// RunOf reads the run from a sandbox's current plan.
func RunOf(p *plan.Plan) (*Run, error) {
	var run Run
	if err := compact.Unmarshal(p.Request, &run); err != nil || run.Version != runVersion || run.Policy == nil {
		return nil, fail.New(fail.Failed, "the sandbox %s was not planned by this release of sbx", p.ID).
			WithHint("restart it").WithCode(fail.EarlierRelease)
	}
	// Allow and Answer add hosts to a plan without the planner.
	allow := &run.Policy.Network.Allow
	known := map[string]bool{}
	for _, host := range *allow {
		known[host.Value] = true
	}
	for _, rule := range p.Network.Allow {
		if !known[rule.Host] {
			source := policies.Source{Origin: rule.Origin, Layer: policies.LayerFlag}
			*allow = append(*allow, policies.Text{Value: rule.Host, Source: source})
			run.Once.Allow = append(run.Once.Allow, rule.Host)
		}
	}
	return &run, nil
}

// FindProject returns the run's project as the policy's files define it now.
func (run *Run) FindProject(catalog *policies.Catalog) (policies.Project, error) {
	was := run.Policy.Project
	arg := was.OwnDir()
	if was.Registered {
		arg = was.Name
	}
	project, err := catalog.Find(arg)
	if err == nil && paths.Real(project.Dir) != paths.Real(was.OwnDir()) {
		err = fmt.Errorf("the project's directory is now %s, and was %s at the start", project.Dir, was.OwnDir())
	}
	if was.Main != "" {
		project.Origin = was.Origin
		project = project.In(was.Dir, was.Top)
	}
	return project, err
}
