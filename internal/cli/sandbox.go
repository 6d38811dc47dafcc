package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/backend"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/proto/wire"
	"sbx/internal/workspace/git"
)

// run is a record and the backend that it came from.
type run struct {
	record.Record
	backend backend.Backend
}

func byStart(x, y run) int { return x.Started.Compare(y.Started) }

// runs collects records from every backend, oldest first. On an error it still returns those of the other backends.
func (a *app) runs(list func(backend.Backend) ([]record.Record, error)) (all []run, failure error) {
	backends, failure := a.backends()
	for _, b := range backends {
		records, err := list(b)
		if err != nil {
			failure = err
		}
		for _, r := range records {
			all = append(all, run{r, b})
		}
	}
	slices.SortStableFunc(all, byStart)
	return all, failure
}

// sandbox resolves SANDBOX: an id, a unique prefix of one, or a project. If ended is true, ended
// sandboxes count too and a project means its newest sandbox. Otherwise it means its only running one.
func (a *app) sandbox(arg string, ended bool) (backend.Backend, record.Record, error) {
	if b, r, found := a.sandboxByID(arg); found {
		return b, r, nil
	}
	all, failure := a.runs(func(b backend.Backend) ([]record.Record, error) { return b.Find(ended) })
	matches, err := a.ofProject(all, arg)
	switch {
	case err != nil:
		return nil, record.Record{}, err
	case len(matches) > 0 && ended:
		matches = matches[len(matches)-1:]
	case len(matches) == 0 && arg != "":
		matches = withPrefix(all, arg)
		if len(matches) == 0 && failure == nil {
			// Only List includes the other users' sandboxes that an administrator may see.
			all, failure = a.runs(func(b backend.Backend) ([]record.Record, error) { return b.List(ended) })
			matches = withPrefix(all, arg)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0].backend, matches[0].Record, nil
	case len(matches) > 1:
		return nil, record.Record{}, ambiguous(arg, matches)
	case failure != nil:
		return nil, record.Record{}, failure
	case ended:
		return nil, record.Record{}, fail.New(fail.NotFound, "there is no sandbox %q", arg).
			WithHint("`sbxctl list --all` lists all sandboxes")
	}
	return nil, record.Record{}, fail.New(fail.NotFound, "no sandbox %q is running", arg).
		WithHint("`sbxctl list` lists the running sandboxes")
}

func withPrefix(all []run, prefix string) []run {
	return slices.DeleteFunc(all, func(r run) bool { return !strings.HasPrefix(r.ID, prefix) })
}

func (a *app) sandboxByID(id string) (backend.Backend, record.Record, bool) {
	if plan.ValidID(id) {
		backends, _ := a.backends()
		for _, b := range slices.Backward(backends) { // rootless first, since it works without the bus
			if r, err := b.Get(id); err == nil {
				return b, r, true
			}
		}
	}
	return nil, record.Record{}, false
}

// ofProject returns the runs of a project. It prefers the caller's own, since root sees everyone's.
func (a *app) ofProject(all []run, arg string) ([]run, error) {
	key, top := arg, ""
	elsewhere := func(run) bool { return false }
	if arg == "." || strings.Contains(arg, "/") {
		located, err := a.locate(arg)
		if err != nil {
			return nil, err
		}
		key = located.Project.Key
		if !located.Defined.Registered { // it may be a subfolder of a checkout that was started by its path
			top = cmp.Or(git.Top(located.Project.Dir), located.Project.Dir)
		}
		// A path stands for the runs in that folder, and not for those in the project's other worktrees.
		elsewhere = func(r run) bool {
			here := located.Project
			return r.ProjectKey == key && (r.MainDir != "" || here.Main != "") && r.Dir != here.Dir
		}
	}
	own := func(r run) bool { return r.UID == uint32(os.Getuid()) }
	for _, wanted := range []func(run) bool{
		func(r run) bool { return r.ProjectKey == key && own(r) },
		func(r run) bool { return r.Project == arg && own(r) },
		func(r run) bool { return projectCell(r.Record) == arg && own(r) },
		func(r run) bool { return r.ProjectKey == key },
		func(r run) bool { return top != "" && r.Dir == top && own(r) },
	} {
		found := slices.DeleteFunc(slices.Clone(all), func(r run) bool { return !wanted(r) || elsewhere(r) })
		if len(found) > 0 {
			return found, nil
		}
	}
	return nil, nil
}

func ambiguous(arg string, matches []run) error {
	var lines strings.Builder
	for _, r := range matches[:min(len(matches), 10)] {
		fmt.Fprintf(&lines, "\n  %s  %s  %s", r.ID, text.Line(projectCell(r.Record)), r.Command)
	}
	return fail.New(fail.Failed, "%q could be any of %d sandboxes%s", arg, len(matches), &lines).
		WithHint("name one by its id")
}

// dial connects to a running SANDBOX, and returns its id. Given a full id, it works even while sbxd is down.
func (a *app) dial(arg string) (*wire.Conn, string, error) {
	if plan.ValidID(arg) {
		backends, _ := a.backends()
		for _, b := range backends {
			if conn, err := b.Dial(arg); err == nil {
				return conn, arg, nil
			}
		}
	}
	b, r, err := a.sandbox(arg, false)
	if err != nil {
		return nil, "", err
	}
	a.bus().Release()
	conn, err := b.Dial(r.ID)
	return conn, r.ID, err
}

// completeSandboxes offers the ids and projects of running sandboxes, and of ended ones if ended is true.
func (a *app) completeSandboxes(ended bool) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		all, _ := a.runs(func(b backend.Backend) ([]record.Record, error) { return b.Find(ended) })
		var offered []cobra.Completion
		for _, r := range all {
			offered = append(offered, r.Project, cobra.CompletionWithDesc(r.ID, r.Project+": "+r.Command))
		}
		slices.Sort(offered)
		return startingWith(typed, slices.Compact(offered)), cobra.ShellCompDirectiveNoFileComp
	}
}
