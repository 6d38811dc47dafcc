package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sbx/internal/cli/bwrap"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/planner"
	"sbx/internal/workspace/rules"
	"sbx/policies"
	"sbx/unitgen"
)

func init() { commands = append(commands, (*app).explainCommand) }

type explainFlags struct {
	json, unit, bwrap bool
	user              string
}

func (a *app) explainCommand() *cobra.Command {
	var flags explainFlags
	cmd := &cobra.Command{
		Use:   "explain [--json | --unit | --bwrap] [--user NAME] PROJECT [AGENT] | ID",
		Short: "Show the effective policy, and where each line came from",
		Long: `Show the effective policy, and the file and line that each value came from. This needs no daemon
and creates nothing.

With the ID of a running sandbox, show what that sandbox has now, with its flags and later grants.
With --user you can leave out PROJECT, to see what that user gets in any project.`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: byPosition(a.completeProjects, a.completeAgents),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && (flags.user == "" || flags.unit || flags.bwrap) {
				return usageError{errors.New("name a PROJECT, or . for this directory")}
			}
			if flags.user != "" {
				return a.explainFor(flags, args)
			}
			return a.explain(flags, args[0], args[1:])
		},
	}
	cmd.Flags().BoolVar(&flags.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&flags.unit, "unit", false, "print the sandbox's systemd unit")
	cmd.Flags().BoolVar(&flags.bwrap, "bwrap", false, "print a bubblewrap script that approximates the sandbox")
	cmd.Flags().StringVar(&flags.user, "user", "", "show what the user `NAME` gets")
	cmd.MarkFlagsMutuallyExclusive("json", "unit", "bwrap")
	return cmd
}

// explanation is what `explain --json` prints.
type explanation struct {
	*policies.Policy
	Digest         string             `json:"policy_digest"`
	Ceilings       []policies.Ceiling `json:"ceilings"`
	DefaultHide    []string           `json:"default_hide"`
	DefaultProtect []string           `json:"default_protect"`
	// Mounts is empty if the start would be refused.
	Mounts []plan.Mount `json:"mounts"`
	Notes  []string     `json:"notes"`
	// Trial is what the ceilings with enforce = false would do.
	Trial []plan.Prediction `json:"trial"`
	// Sandbox is set for a running sandbox.
	Sandbox *explainedSandbox `json:"sandbox,omitempty"`
}

func (a *app) explain(flags explainFlags, arg string, agent []string) error {
	catalog, err := a.catalog()
	if err != nil {
		return err
	}
	if b, r, found := a.runningSandbox(catalog, arg); found {
		if flags.unit || flags.bwrap || len(agent) > 0 {
			return usageError{errors.New("--unit, --bwrap and AGENT go with a project, not with a sandbox's id")}
		}
		return a.explainRunning(catalog, b, r, flags.json)
	}
	e, err := explainProject(catalog, arg, agent)
	if err != nil {
		return err
	}
	result, refused := a.dryRun(arg, agent...)
	switch {
	case refused == nil && (flags.unit || flags.bwrap):
		return a.printPlan(result.Plan, flags)
	case refused == nil:
		e.Secrets = result.Policy.Secrets // a provider's base URL changes their hosts
		e.Mounts = result.Plan.Mounts
		e.Trial = append([]plan.Prediction{}, result.Plan.Trial...)
		e.Notes = append(e.Notes, result.Notes...)
	case flags.unit || flags.bwrap:
		return refused
	default:
		e.Notes = append(e.Notes, fmt.Sprintf("a start would fail: %v", refused))
	}
	return a.printExplanation(e, flags.json)
}

// explainProject explains the named project or, if arg is empty, the policy that every project starts from.
func explainProject(catalog *policies.Catalog, arg string, agent []string) (*explanation, error) {
	var run policies.Run
	if len(agent) > 0 {
		run.Command = agent[0]
		if err := catalog.CheckAgent(run.Command); err != nil {
			return nil, err
		}
	}
	policy, err := mergeFor(catalog, arg, run)
	if err != nil {
		return nil, err
	}
	return newExplanation(catalog, policy)
}

func newExplanation(catalog *policies.Catalog, policy *policies.Policy) (*explanation, error) {
	ceilings, err := catalog.Ceilings()
	return &explanation{
		Policy:         policy,
		Digest:         policy.Digest(),
		Ceilings:       ceilings,
		DefaultHide:    rules.DefaultHide,
		DefaultProtect: rules.DefaultProtect,
		Mounts:         []plan.Mount{},
		Trial:          policy.Predictions(),
		Notes:          append([]string{}, cautions(policy)...),
	}, err
}

func mergeFor(catalog *policies.Catalog, arg string, run policies.Run) (*policies.Policy, error) {
	if arg == "" {
		return catalog.Baseline(run)
	}
	project, err := planner.Find(catalog, arg)
	if err != nil {
		return nil, err
	}
	return catalog.Merge(project, run)
}

// printPlan prints the unit or the bubblewrap script. It first applies the ceilings as a backend would,
// because they add limits and masks.
func (a *app) printPlan(p *plan.Plan, flags explainFlags) error {
	admin, err := policies.LoadAdmin(paths.AdminPolicy)
	if err != nil {
		return err
	}
	who, err := a.subject()
	if err != nil {
		return err
	}
	if _, err := admin.Enforce(p, who, ""); err != nil {
		return err
	}
	if flags.unit {
		_, err = fmt.Fprint(a.stdout, unitgen.Text(p, who.UID))
	} else {
		_, err = fmt.Fprint(a.stdout, bwrap.Script(p))
	}
	return err
}
