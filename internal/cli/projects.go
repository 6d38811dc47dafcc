package cli

import (
	"github.com/spf13/cobra"

	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/snapshot"
)

func init() { commands = append(commands, (*app).projectsCommand) }

func (a *app) projectsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "projects [--json]",
		Short:             "List the projects, with their directories, homes and snapshot sizes",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return a.listProjects(asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type listedProject struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
	Home string `json:"home"`
	File string `json:"file"`
	// SnapshotBytes is the disk space that its snapshots and trash use.
	SnapshotBytes int64 `json:"snapshot_bytes"`
}

func (a *app) listProjects(asJSON bool) error {
	catalog, err := a.catalog()
	if err != nil {
		return err
	}
	places, _ := a.places() // cannot fail once the catalog has loaded
	listed := []listedProject{}
	rows := [][]string{{"PROJECT", "DIRECTORY", "HOME", "SNAPSHOTS"}}
	for _, project := range catalog.Projects() {
		home := places.ProjectHome(project.Key)
		size := snapshot.Open(string(layer.StoreOf(places, project.Key))).Size()
		listed = append(listed, listedProject{project.Name, project.Dir, home, project.Origin.File, size})
		rows = append(rows, []string{project.Name, project.Dir, home, text.Size(uint64(size))})
	}
	if len(catalog.Check()) > 0 {
		a.note("a policy file has errors, so a project may be missing here")
		a.hint("run `sbxctl check`")
	} else if len(listed) == 0 && !asJSON {
		a.note("there are no projects yet")
		a.hint("run `sbxctl init` in a project's directory")
		return nil
	}
	if asJSON {
		return a.printJSON(listed)
	}
	return a.printTable(rows)
}
