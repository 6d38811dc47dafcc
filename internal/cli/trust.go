package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/policies"
	"sbx/policies/edit"
)

func init() { commands = append(commands, (*app).trustCommand) }

func (a *app) trustCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "trust [--yes] PROJECT",
		Short: "Accept the repository's own .sbx.hcl as it is now",
		Long: `Show what extra access the repository's own .sbx.hcl grants, and accept the file as it is now.

If the file changes, only its restrictions apply until you trust it again.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: byPosition(a.completeProjects),
		RunE:              func(_ *cobra.Command, args []string) error { return a.trust(args[0], yes) },
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	return cmd
}

func (a *app) trust(arg string, yes bool) error {
	catalog, project, err := a.findProject(arg)
	if err != nil {
		return err
	}
	repo, err := catalog.Repository(project)
	if err != nil {
		return err
	}
	if err := a.printWidening(repo); err != nil {
		return err
	}
	if repo.Trusted {
		fmt.Fprintln(a.stdout, "It is already trusted.")
		return nil
	}
	if !yes && len(repo.Widens) > 0 {
		if err := a.askTrust(project); err != nil {
			return err
		}
	}
	if err := edit.Trust(repo); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, "It is trusted until it changes.")
	return nil
}

func (a *app) printWidening(repo *policies.Repository) error {
	if len(repo.Widens) == 0 {
		fmt.Fprintf(a.stdout, "%s widens nothing.\n", text.Line(repo.File))
		return nil
	}
	fmt.Fprintf(a.stdout, "%s widens the sandbox:\n", text.Line(repo.File))
	var rows [][]string
	for _, e := range repo.Widens {
		rows = append(rows, []string{fmt.Sprintf("  line %d", e.Origin.Line), e.Setting, e.Value})
	}
	if err := a.printTable(rows); err != nil {
		return err
	}
	return a.printSection("The presets and agents that it uses add", entryRows(repo.Brings))
}

func (a *app) askTrust(project policies.Project) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return fail.New(fail.Failed, "cannot ask without a terminal, so the file is not trusted").
			WithHint("if you accept the above, run `sbxctl trust --yes %s`", project.Argument())
	}
	if !a.confirm("Trust it?") {
		return fail.New(fail.Failed, "the file is not trusted")
	}
	return nil
}
