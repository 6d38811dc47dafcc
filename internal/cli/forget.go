package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sbx/internal/backend"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/owners"
	"sbx/internal/workspace/review"
	"sbx/internal/workspace/safefs"
)

func init() { commands = append(commands, (*app).forgetCommand) }

func (a *app) forgetCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "forget [--yes] PROJECT",
		Short: "Remove a project's home, secrets and records",
		Long: "Remove a project's own home, secrets, records, held changes, snapshots and trash, on both backends,\n" +
			"and its containers' images and volumes, with the data in them.\n" +
			"The project's directory and its policy are kept.",
		Args:                  cobra.ExactArgs(1),
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     byPosition(a.completeProjects),
		RunE:                  func(_ *cobra.Command, args []string) error { return a.forget(args[0], yes) },
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask for confirmation")
	return cmd
}

func (a *app) forget(project string, yes bool) error {
	places, err := a.places()
	if err != nil {
		return err
	}
	key, err := a.keyToForget(places, project)
	if err != nil {
		return err
	}
	running, err := a.runs(func(b backend.Backend) ([]record.Record, error) { return b.Find(false) })
	if err != nil {
		return err
	}
	ofProject := func(r run) bool { return r.ProjectKey == key && r.UID == uint32(os.Getuid()) }
	if i := slices.IndexFunc(running, ofProject); i >= 0 {
		return fail.New(fail.Failed, "%s is running", project).WithHint("`sbxctl stop %s` first", running[i].ID)
	}
	if !yes {
		if err := a.confirmForget(places, project, key); err != nil {
			return err
		}
	}
	backends, err := a.backends()
	for _, b := range backends {
		err = errors.Join(err, b.Forget(key))
	}
	state := filepath.Join(paths.Real(places.Project("")), key)
	dirs := append(containerStores(places, key), string(layer.StoreOf(places, key)), state)
	return errors.Join(err, owners.RemoveAll(dirs...))
}

// keyToForget returns the project's key, even if its policy file has already been deleted.
func (a *app) keyToForget(places paths.User, project string) (string, error) {
	located, err := a.locate(project)
	if err == nil {
		return located.Project.Key, nil
	}
	if _, statErr := os.Stat(places.Project(project)); statErr == nil && plan.ValidKey(project) {
		return project, nil
	}
	return "", err
}

func (a *app) confirmForget(places paths.User, project, key string) error {
	if pending := review.Pending(places, key); len(pending) > 0 {
		a.note("changes that were never applied will be lost: see `sbxctl diff %s`", pending[0])
	}
	what := "home, secrets and records"
	if names, err := safefs.Plain.Names(containerStores(places, key)...); err != nil || len(names) > 0 {
		what = "home, secrets, records, images and volumes"
		a.note("the data in the volumes of its containers, such as a database, will be lost")
	}
	if !term.IsTerminal(0) {
		return fail.New(fail.Failed, "this permanently removes the %s of %s", what, project).WithHint("add --yes")
	}
	if !a.confirm(fmt.Sprintf("Permanently remove the %s of %s?", what, project)) {
		return errors.New("nothing was removed")
	}
	return nil
}
