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
	cwd, _ := os.Getwd() // only needed for a relative path, which then reports its own error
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
	project, err := planner.Find(catalog, arg)
	return catalog, project, err
}

// dryRun plans a start without a backend and without creating anything.
func (a *app) dryRun(project string, command ...string) (*planner.Result, error) {
	request, err := a.request(project, nil)
	if err != nil {
		return nil, err
	}
	request.Command = command
	request.DryRun = true
	return planner.Build(request)
}

// completeProjects completes PROJECT: a name, or a directory once the word looks like a path.
func (a *app) completeProjects(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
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

func (a *app) completeAgents(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.complete(typed, (*policies.Catalog).Agents)
}

func (a *app) complete(typed string, names func(*policies.Catalog) []string) ([]string, cobra.ShellCompDirective) {
	catalog, err := a.catalog()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return startingWith(typed, names(catalog)), cobra.ShellCompDirectiveNoFileComp
}

// startingWith filters words in place.
func startingWith(prefix string, words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) })
}

// byPosition completes the Nth argument with the Nth function, and offers nothing after the last.
func byPosition(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return each[len(args)](cmd, args, typed)
	}
}
