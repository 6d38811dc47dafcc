package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/model/fail"
	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/policies"
	"sbx/policies/edit"
)

func init() { commands = append(commands, (*app).allowCommand) }

func (a *app) allowCommand() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "allow [--once] PROJECT HOST...",
		Short: "Let a project reach more hosts",
		Long: "Add hosts to the project's policy file. Its running sandboxes get a name at once.\n" +
			"HOST is a name, *.name, an address or a range, each with an optional :PORT; without one it means 80 and 443.",
		Example:           "  sbxctl allow myproject pypi.org '*.pythonhosted.org' github.com:22",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: byPosition(a.completeProjects),
		RunE:              func(_ *cobra.Command, args []string) error { return a.allow(args[0], args[1:], once) },
	}
	cmd.Flags().BoolVar(&once, "once", false, "only for the sandboxes that run now; leave the policy file as it is")
	return cmd
}

func (a *app) allow(arg string, typed []string, once bool) error {
	hosts := make([]string, len(typed))
	for i := range typed {
		var err error
		if hosts[i], err = policies.ParseHost(typed[i]); err != nil {
			return err
		}
	}
	catalog, project, err := a.findProject(arg)
	if err != nil {
		return err
	}
	policy, err := catalog.Merge(project, policies.Run{})
	if err != nil {
		return err
	}
	if err := checkAllowable(policy.Network, hosts); err != nil {
		return err
	}
	if !once {
		file, err := edit.Add(catalog, project, edit.Additions{Allow: hosts})
		if err != nil {
			return err
		}
		fmt.Fprintln(a.stdout, text.Line(file+" allows "+strings.Join(hosts, ", ")))
	}
	reached, err := a.allowRunning(project, hosts)
	if reached > 0 && slices.ContainsFunc(hosts, isAddress) {
		a.note("a running sandbox reaches a new address only through an allowed name; the address itself needs a new start")
	}
	if err == nil && once && reached == 0 {
		return fail.New(fail.NotFound, "no sandbox of %s is running with an allowlist", project.Name).
			WithHint("for the next run: %s", text.Shell("sbxctl", "start", "--allow", hosts[0], arg))
	}
	return err
}

// checkAllowable refuses what would be written down and then have no effect.
func checkAllowable(network policies.Network, hosts []string) error {
	if network.Mode.Value != plan.ModeAllowlist {
		return fail.New(fail.InvalidPolicy, "the project's network mode is %q, which has no allowlist\n  %s sets it", network.Mode.Value, network.Mode.Origin).
			WithHint(`use mode = "allowlist"`)
	}
	for _, host := range hosts {
		for _, deny := range network.Deny {
			if covers(deny.Value, host, hostrule.Rule.Denies) {
				return fail.New(fail.Denied, "cannot allow %s: deny wins over every allow\n  %s denies %s", host, deny.Origin, deny.Value).
					WithHint("take it out of deny first")
			}
		}
		for _, block := range network.HTTP {
			if covers(block.Host, host, hostrule.Rule.Allows) {
				return fail.New(fail.Denied, "cannot allow all of %s: its http block wins over allow\n  %s has that block", host, block.Origin).
					WithHint("add an http block with the methods and paths that you need")
			}
		}
	}
	return nil
}

// covers reports whether a rule of the policy takes in all of a host. Package policies has checked both texts.
func covers(rule, host string, takesIn func(outer, inner hostrule.Rule) bool) bool {
	outer, _ := hostrule.Parse(rule)
	inner, _ := hostrule.Parse(host)
	return takesIn(outer, inner)
}

func isAddress(host string) bool {
	rule, _ := hostrule.Parse(host)
	return rule.Name == ""
}

// allowRunning gives the hosts to each of the caller's running sandboxes of the project, and counts those.
func (a *app) allowRunning(project policies.Project, hosts []string) (reached int, err error) {
	backends, err := a.backends()
	failures := []error{err}
	for _, b := range backends {
		runs, err := b.List(false)
		failures = append(failures, err)
		for _, run := range runs {
			if run.ProjectKey != project.Key || int(run.UID) != os.Getuid() || run.Network != string(plan.ModeAllowlist) {
				continue
			}
			if err := b.Allow(run.ID, hosts); err != nil {
				failures = append(failures, fmt.Errorf("cannot allow that in the sandbox %s: %w", run.ID, err))
				continue
			}
			reached++
			fmt.Fprintf(a.stdout, "the running sandbox %s allows %s\n", run.ID, strings.Join(hosts, ", "))
		}
	}
	return reached, errors.Join(failures...)
}
