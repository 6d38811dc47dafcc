package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"sbx/internal/host/paths"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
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
	keys, _ := safefs.Plain.Names(paths.Real(places.Project("")))
	for _, project := range catalog.Projects() {
		keys = slices.DeleteFunc(keys, func(key string) bool { return key == project.Key })
		home := places.ProjectHome(project.Key)
		size := snapshot.Open(string(layer.StoreOf(places, project.Key))).Size()
		listed = append(listed, listedProject{project.Name, project.Dir, home, project.Origin.File, size})
		rows = append(rows, []string{project.Name, project.Dir, home, text.Size(uint64(size))})
	}
	defer a.noteUnlisted(places, keys)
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

// noteUnlisted shows the space that the snapshots of projects without a policy file use, the largest first.
func (a *app) noteUnlisted(places paths.User, keys []string) {
	sizes := map[string]int64{}
	var total int64
	for _, key := range keys {
		sizes[key] = snapshot.Open(string(layer.StoreOf(places, key))).Size()
		total += sizes[key]
	}
	if total == 0 {
		return
	}
	slices.SortFunc(keys, func(x, y string) int { return cmp.Compare(sizes[y], sizes[x]) })
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = fmt.Sprintf("%s (%s)", key, text.Size(uint64(sizes[key])))
	}
	a.note("projects without a policy file have %s of snapshots: %s", text.Size(uint64(total)), text.Names(names))
	a.hint("this removes all that sbx keeps for one: sbxctl forget %s", text.Typed(keys[0]))
}
