package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/review"
)

func init() { commands = append(commands, discardCommand) }

func discardCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "discard SANDBOX [PATH...]",
		Short: "Move held changes to the trash",
		Long: `Move held changes to the trash: those at or below each PATH, or all of them if you name none.
For a run with --review, that is everything it wrote. For any other run, it is everything that the
project's runs wrote to protected paths.

discard prints the command that restores them. They are then held again, and your project does not
change. If several runs with --review are waiting, name one by its id.`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeSandboxes(true),
		RunE: func(_ *cobra.Command, args []string) error {
			open := review.Open
			if len(args) == 1 {
				open = review.OpenUnread // even what cannot be read can be discarded as a whole
			}
			if err := a.refuseAmbiguousDiscard(args[0]); err != nil {
				return err
			}
			return a.onHeld(args[0], open, func(held *review.Held, r record.Record) error {
				return a.discard(held, r, args[1:])
			})
		},
	}
}

func (a *app) discard(held *review.Held, r record.Record, args []string) error {
	if len(args) > 0 {
		if err := a.followProject(held, r); err != nil {
			return err
		}
	}
	named, err := heldPaths(held, r, args)
	if err != nil {
		return err
	}
	done, err := held.Discard(named)
	if err == nil && done.What == "" {
		a.nothingHeld(r)
	} else if err == nil {
		a.note("discarded %s", done.What)
	}
	if len(done.Saved) > 0 {
		a.note("what could not go to the trash is saved %s", done.Saved.Where())
	}
	a.noteTrash(r, done.Trash)
	return err
}

// refuseAmbiguousDiscard fails if SANDBOX is a project whose newest run is only one of several with a layer.
func (a *app) refuseAmbiguousDiscard(arg string) error {
	places, r, err := a.ownRun(arg)
	if err != nil {
		return err
	}
	waiting := review.Layers(places, r.ProjectKey)
	if !namesProject(arg, r) || len(waiting) < 2 || !slices.Contains(waiting, review.LayerOf(places, r)) {
		return nil
	}
	const format = "nothing was discarded: %d runs of %s have held changes%s"
	return fail.New(fail.Failed, format, len(waiting), text.Line(r.Project), describeLayers(places, r.ProjectKey)).
		WithHint("name one by its id, such as the newest: sbxctl discard %s", r.ID)
}

// describeLayers has a line for each layer of a project, oldest first.
func describeLayers(places paths.User, key string) string {
	var lines strings.Builder
	for _, r := range review.LayerRecords(places, key) {
		fmt.Fprintf(&lines, "\n  %s  %s  %.60s", r.ID, r.Started.Format("2006-01-02 15:04"), text.Line(r.Command))
	}
	return lines.String()
}
