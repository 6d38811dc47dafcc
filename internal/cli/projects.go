package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/owners"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

func init() { commands = append(commands, (*app).projectsCommand) }

func (a *app) projectsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "projects [--json]",
		Short:             "List the projects, with their directories, homes and disk use",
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
	// ContainerBytes is the disk space that its images and volumes use.
	ContainerBytes int64 `json:"container_bytes"`
}

// containerStores returns the folders that have all of a project's images and volumes.
func containerStores(places paths.User, key string) []string {
	return []string{paths.Real(places.ProjectContainers(key)), paths.Real(places.FolderContainers(key))}
}

// space is what sbx stores for a project.
type space struct{ snapshots, containers int64 }

func (s space) total() int64 { return s.snapshots + s.containers }

// measure returns the space of every project that has any state, by its key.
func (a *app) measure(places paths.User) map[string]space {
	keys, _ := safefs.Plain.Names(paths.Real(places.Project("")))
	var stores []string
	for _, key := range keys {
		stores = append(stores, containerStores(places, key)...)
	}
	sizes, err := owners.Sizes(stores)
	if failure := fail.From(err); failure != nil {
		failure.Cause = "the sizes lack the files that only containers can read: " + failure.Cause
		a.report(failure)
	}
	spaces := map[string]space{}
	for i, key := range keys {
		spaces[key] = space{snapshot.Open(string(layer.StoreOf(places, key))).Size(), sizes[2*i] + sizes[2*i+1]}
	}
	return spaces
}

func (a *app) listProjects(asJSON bool) error {
	catalog, err := a.catalog()
	if err != nil {
		return err
	}
	places, _ := a.places() // cannot fail once the catalog has loaded
	listed := []listedProject{}
	rows := [][]string{{"PROJECT", "DIRECTORY", "HOME", "SNAPSHOTS", "CONTAINERS"}}
	spaces := a.measure(places)
	for _, project := range catalog.Projects() {
		home, used := places.ProjectHome(project.Key), spaces[project.Key]
		delete(spaces, project.Key)
		listed = append(listed,
			listedProject{project.Name, project.Dir, home, project.Origin.File, used.snapshots, used.containers})
		rows = append(rows, []string{
			project.Name, project.Dir, home, text.Size(uint64(used.snapshots)), text.Size(uint64(used.containers)),
		})
	}
	defer a.noteUnlisted(spaces)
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

// noteUnlisted shows the space that projects without a policy file use, the largest first.
func (a *app) noteUnlisted(spaces map[string]space) {
	var all space
	for _, used := range spaces {
		all.snapshots += used.snapshots
		all.containers += used.containers
	}
	if all.total() == 0 {
		return
	}
	keys := slices.Sorted(maps.Keys(spaces))
	slices.SortStableFunc(keys, func(x, y string) int { return cmp.Compare(spaces[y].total(), spaces[x].total()) })
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = fmt.Sprintf("%s (%s)", key, text.Size(uint64(spaces[key].total())))
	}
	what := text.Size(uint64(all.snapshots)) + " of snapshots"
	if all.containers > 0 {
		what += " and " + text.Size(uint64(all.containers)) + " of images and volumes"
	}
	a.note("projects without a policy file have %s: %s", what, text.Names(names))
	a.hint("this removes all that sbx keeps for one: sbxctl forget %s", text.Typed(keys[0]))
}
