package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/planner"
	"sbx/policies"
)

func init() { commands = append(commands, (*app).checkCommand) }

func (a *app) checkCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [--json] [PROJECT | FILE...]",
		Short: "Show every error in the policy",
		Long: `Show every error in the whole policy, in the part that one project uses, or in the given files.

The files do not have to be installed, and only their users and groups are checked against this host.
No daemon is needed. For an administrator's files it also prints their digest, to compare with that of
sbxctl status.`,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			names, _ := byPosition(a.completeProjects)(cmd, args, typed)
			return names, cobra.ShellCompDirectiveDefault
		},
		RunE: func(_ *cobra.Command, args []string) error {
			var v verdict
			problems, err := a.check(args, &v)
			if err != nil {
				return err
			}
			v.OK = len(problems) == 0
			v.Errors = append([]policies.Problem{}, problems...)
			v.Warnings = append([]policies.Problem{}, policies.InOrder(v.Warnings)...)
			return a.printVerdict(v, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// verdict is the result of check.
type verdict struct {
	OK       bool               `json:"ok"`
	Errors   []policies.Problem `json:"errors"`
	Warnings []policies.Problem `json:"warnings"`
	// AdminDigest is empty if none of the administrator's files was checked.
	AdminDigest string `json:"admin_digest"`
}

func (v *verdict) addAdmin(admin *policies.Admin) {
	v.AdminDigest = admin.Digest()
	v.Warnings = slices.Concat(v.Warnings, admin.UnknownUsers(), admin.UnknownGroups())
}

// check returns the errors, and adds the rest to the verdict.
func (a *app) check(args []string, v *verdict) ([]policies.Problem, error) {
	warnings := &v.Warnings
	admin, adminErr := policies.LoadAdmin(paths.AdminPolicy)
	if adminErr != nil {
		admin = &policies.Admin{}
	}
	catalog, err := a.catalogUnder(admin)
	switch {
	case len(args) > 1 || (len(args) == 1 && isFile(args[0], catalog)):
		if err != nil { // a CI job may have no home
			catalog = policies.NewCatalog(admin, policies.Caller{})
		}
		v.addAdmin(catalog.AdminOf(args))
		return catalog.CheckFiles(args), nil
	case err != nil:
		return nil, err
	case adminErr != nil:
		return append(policies.ProblemsOf(adminErr, plan.Origin{File: paths.AdminPolicy}), catalog.Check()...), nil
	case len(args) == 1:
		project, err := planner.Find(catalog, args[0])
		if fail.Is(err, fail.NotFound) {
			return nil, err
		} else if err != nil {
			return withRestOfFiles(policies.ProblemsOf(err, plan.Origin{File: args[0]}), catalog), nil
		}
		return a.checkProject(catalog, project, warnings), nil
	}
	v.addAdmin(admin)
	*warnings = append(*warnings, misplacedFiles(catalog.Places())...)
	problems := catalog.Check()
	for _, project := range catalog.Projects() {
		problems = append(problems, a.checkProject(catalog, project, warnings)...)
	}
	return policies.InOrder(problems), nil
}

// misplacedFiles finds policy files next to the folder that is read, where one is likely to put a defaults block.
func misplacedFiles(places paths.User) (warnings []policies.Problem) {
	entries, _ := os.ReadDir(places.Config) // a folder that cannot be read is an error of the catalog
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == policies.Extension {
			warnings = append(warnings, policies.Problem{
				Origin:  plan.Origin{File: filepath.Join(places.Config, entry.Name())},
				Message: "sbx does not read this file; move it into " + places.Policies(),
			})
		}
	}
	return warnings
}

// withRestOfFiles adds the other problems in the same files, which a start would report only after these are fixed.
func withRestOfFiles(problems []policies.Problem, catalog *policies.Catalog) []policies.Problem {
	rest := slices.DeleteFunc(catalog.Check(), func(other policies.Problem) bool {
		return !slices.ContainsFunc(problems, func(p policies.Problem) bool { return p.File == other.File })
	})
	return policies.InOrder(append(rest, problems...))
}

// isFile reports whether arg is a FILE rather than a PROJECT. A project's name wins over a file of the same name.
func isFile(arg string, catalog *policies.Catalog) bool {
	isNamed := func(p policies.Project) bool { return p.Name == arg }
	if catalog != nil && slices.ContainsFunc(catalog.Projects(), isNamed) {
		return false
	}
	if info, err := os.Stat(arg); err == nil {
		return !info.IsDir()
	}
	return strings.HasSuffix(arg, ".hcl")
}

func (a *app) checkProject(
	catalog *policies.Catalog, project policies.Project, warnings *[]policies.Problem,
) []policies.Problem {
	policy, err := catalog.Merge(project, policies.Run{})
	if err != nil {
		return policies.ProblemsOf(err, project.Origin)
	}
	*warnings = append(*warnings, policy.Warnings()...)
	if missing := policy.Missing(); len(missing) > 0 {
		return missing
	}
	arg := project.Dir
	if project.Registered {
		arg = project.Name
	}
	_, err = a.dryRun(arg)
	return policies.ProblemsOf(err, project.Origin)
}

func (a *app) printVerdict(v verdict, asJSON bool) error {
	if !asJSON {
		for _, warning := range v.Warnings {
			warning.Message = "warning: " + warning.Message
			fmt.Fprintln(a.stderr, warning)
		}
	}
	switch {
	case asJSON:
		if err := a.printJSON(v); err != nil || v.OK {
			return err
		}
	case v.OK:
		fmt.Fprintln(a.stdout, "ok")
		if v.AdminDigest != "" {
			fmt.Fprintln(a.stdout, "administrator's policy:", v.AdminDigest)
		}
		return nil
	default:
		for _, problem := range v.Errors {
			fmt.Fprintln(a.stderr, problem)
		}
	}
	return exitStatus(statusFailed)
}
