package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/host/paths"
	"sbx/internal/planner"
	"sbx/policies"
)

func (a *app) caller() (policies.Caller, error) {
	places, err := a.places()
	cwd, _ := os.Getwd() // only a relative path needs it, and then fails with its own message
	return policies.Caller{Places: places, Cwd: cwd, Getenv: os.Getenv, Subject: a.subject}, err
}

func (a *app) subject() (policies.Subject, error) {
	user, err := a.user()
	if err != nil {
		return policies.Subject{}, err
	}
	return policies.ThisProcess(user)
}

func (a *app) catalog() (*policies.Catalog, error) {
	admin, err := policies.LoadAdmin(paths.AdminPolicy)
	if err != nil {
		return nil, err
	}
	return a.catalogUnder(admin)
}

func (a *app) catalogUnder(admin *policies.Admin) (*policies.Catalog, error) {
	caller, err := a.caller()
	if err != nil {
		return nil, err
	}
	return policies.Load(admin, caller)
}

// findProject resolves PROJECT.
func (a *app) findProject(arg string) (*policies.Catalog, policies.Project, error) {
	catalog, err := a.catalog()
	if err != nil {
		return nil, policies.Project{}, err
	}
	project, err := catalog.Find(arg)
	return catalog, project, err
}

// dryRun plans a start, with no backend, and creates nothing.
func (a *app) dryRun(project string, command ...string) (*planner.Result, error) {
	request, err := a.request(project, nil)
	if err != nil {
		return nil, err
	}
	request.Command, request.DryRun = command, true
	return planner.Build(request)
}

// completeProjects completes PROJECT: a name, or a directory once the word looks like a path.
func (a *app) completeProjects(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if policies.IsPath(typed) {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return a.complete(typed, func(catalog *policies.Catalog) (names []string) {
		for _, project := range catalog.Projects() {
			names = append(names, project.Name)
		}
		return names
	})
}

func (a *app) completeAgents(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return a.complete(typed, (*policies.Catalog).Agents)
}

func (a *app) complete(typed string, names func(*policies.Catalog) []string) ([]cobra.Completion, cobra.ShellCompDirective) {
	catalog, err := a.catalog()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.DeleteFunc(names(catalog), func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}

// byPosition completes each argument in its own way, and none after the last.
func byPosition(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return each[len(args)](cmd, args, typed)
	}
}
