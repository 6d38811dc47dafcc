package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/cli/allow"
	"sbx/internal/model/fail"
	"sbx/internal/model/hostrule"
	"sbx/internal/model/text"
	"sbx/policies/edit"
)

func init() { commands = append(commands, (*app).allowCommand) }

func (a *app) allowCommand() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "allow [--once] PROJECT HOST...",
		Short: "Let a project reach more hosts",
		Long: `Add hosts to the project's policy file. Host names take effect at once in its running sandboxes.

HOST is a name, *.name, an address or a range, with an optional :PORT. Without a port it means
ports 80 and 443.`,
		Example:           "  sbxctl allow myproject pypi.org '*.pythonhosted.org' github.com:22",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: byPosition(a.completeProjects),
		RunE:              func(_ *cobra.Command, args []string) error { return a.allow(args[0], args[1:], once) },
	}
	cmd.Flags().BoolVar(&once, "once", false, "update only the running sandboxes, not the policy file")
	return cmd
}

func (a *app) allow(arg string, typed []string, once bool) error {
	catalog, project, err := a.findProject(arg)
	if err != nil {
		return err
	}
	hosts, err := allow.Check(catalog, project, typed)
	if err != nil {
		return err
	}
	if !once {
		file, err := edit.Add(catalog, project, edit.Additions{Allow: hosts})
		if err != nil {
			return err
		}
		fmt.Fprintln(a.stdout, text.Line(file+" allows "+strings.Join(hosts, ", ")))
	}
	backends, err := a.backends()
	if err != nil {
		return err
	}
	updated, err := allow.InRunning(backends, project, hosts)
	for _, id := range updated {
		fmt.Fprintf(a.stdout, "the running sandbox %s allows %s\n", id, strings.Join(hosts, ", "))
	}
	if len(updated) > 0 && slices.ContainsFunc(hosts, isAddress) {
		a.note("a running sandbox can reach a new address only through an allowed name; " +
			"restart it to connect to the address directly")
	}
	if err == nil && once && len(updated) == 0 {
		return fail.New(fail.NotFound, "no sandbox of %s is running with an allowlist", project.Name).
			WithHint("for the next run: %s", text.Shell("sbxctl", "start", "--allow", hosts[0], arg))
	}
	return err
}

func isAddress(host string) bool {
	rule, _ := hostrule.Parse(host)
	return rule.Name == ""
}
