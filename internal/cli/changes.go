package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/host/paths"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/review"
	"sbx/internal/workspace/snapshot"
)

func init() { commands = append(commands, (*app).changesCommand) }

func (a *app) changesCommand() *cobra.Command {
	var asJSON, asPatch bool
	cmd := &cobra.Command{
		Use:   "changes [--json | --patch] SANDBOX",
		Short: "List what changed during a run",
		Long: `List the files and git refs that changed in the writable folders since a run began, during the run or
after it. Protected paths come first. Your own edits during the run are among the changes.

Ignored folders and very large files have no snapshot, and are named at the end. For a run with
--review, this lists the changes that are held.`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.ExactArgs(1),
		ValidArgsFunction:     a.completeSandboxes(true),
		RunE: func(_ *cobra.Command, args []string) error {
			places, r, err := a.ownRun(args[0])
			if err != nil {
				return err
			}
			if r.Review {
				return a.heldChanges(r, asJSON, asPatch)
			}
			return a.changes(places, r, asJSON, asPatch)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&asPatch, "patch", false, `print a patch for "git apply"`)
	cmd.MarkFlagsMutuallyExclusive("json", "patch")
	return cmd
}

func (a *app) changes(places paths.User, r record.Record, asJSON, asPatch bool) error {
	run, err := changes.Open(places, r)
	if err != nil {
		return err
	}
	defer run.Close()
	if run.Unfinished {
		a.note("%s ended without a last snapshot, so this includes later changes", r.ID)
	}
	if asPatch {
		return run.WritePatch(a.stdout, a.display())
	}
	list, err := run.List()
	if err != nil {
		return err
	}
	if asJSON {
		return a.printJSON(list)
	}
	if !a.printChanges(r, list) || run.Running {
		return nil
	}
	a.hint("`sbxctl changes --patch %[1]s` shows the lines, `sbxctl undo %[1]s [PATH...]` takes changes back", r.ID)
	return nil
}

func (a *app) heldChanges(r record.Record, asJSON, asPatch bool) error {
	return a.onHeld(r.ID, review.Open, func(held *review.Held, _ record.Record) error {
		if asPatch {
			return held.WritePatch(a.stdout, a.display())
		}
		list, err := held.List()
		switch {
		case err != nil:
			return err
		case asJSON:
			return a.printJSON(list)
		case len(held.Items) == 0:
			a.nothingHeld(r)
		case a.printChanges(r, list):
			a.hint("these changes are held; `sbxctl diff %[1]s` shows them, `sbxctl apply %[1]s` applies them", r.ID)
		}
		return nil
	})
}

// printChanges reports whether there were any.
func (a *app) printChanges(r record.Record, list changes.List) bool {
	for _, file := range list.Files {
		fmt.Fprintf(a.stdout, "%-9s %s%s\n", file.Change, text.Line(file.Path), marks(a.stdout, file))
	}
	for _, ref := range list.Refs {
		printRef(a.stdout, "ref", ref)
	}
	summary := list.Count().Summary
	switch {
	case summary != "":
		a.note("%s", summary)
	case slices.ContainsFunc(list.NotCovered, func(gap changes.Gap) bool { return gap.Created }):
	case len(list.NotCovered) > 0:
		a.note("nothing changed during %s, in what the snapshot covers", r.ID)
	default:
		a.note("nothing changed during %s", r.ID)
	}
	if len(list.Elsewhere) > 0 {
		a.note("not counted, since it may be the work of another worktree: %s", text.Names(list.Elsewhere))
	}
	a.noteGaps(list.NotCovered)
	return len(list.Files)+len(list.Refs) > 0 || slices.ContainsFunc(list.NotCovered, changes.Gap.CanBeRemoved)
}

func marks(to io.Writer, file changes.File) (marks string) {
	if file.Protected {
		marks += " " + paint(to, bold, "(PROTECTED)")
	}
	if file.Conflict {
		marks += " " + paint(to, bold, "(CONFLICT)")
	}
	return marks
}

func printRef(to io.Writer, verb string, ref changes.Ref) {
	fmt.Fprintf(to, "%-9s %s%s\n", verb, ref, marks(to, changes.File{Conflict: ref.Conflict}))
	for _, commit := range ref.Commits {
		fmt.Fprintf(to, "%11s %.7s %s\n", "", commit.ID, text.Line(commit.Subject))
	}
}

// noteGaps says what the snapshots do not cover.
func (a *app) noteGaps(gaps []changes.Gap) {
	var changed, created, others []string
	for _, gap := range gaps {
		switch {
		case gap.Changed:
			changed = append(changed, gap.String())
		case gap.Created:
			created = append(created, gap.String())
		default:
			others = append(others, gap.String())
		}
	}
	if len(changed) > 0 {
		a.note("changed or removed, but not covered by the snapshot: %s", strings.Join(changed, ", "))
	}
	if len(created) > 0 {
		a.note("created, but not covered by the snapshot: %s", text.Names(created))
	}
	if len(others) > 0 {
		a.note("not covered by the snapshot: %s", text.Names(others))
	}
}

// noteChanged prints the line that ends a run.
func (a *app) noteChanged(id, summary string) {
	if summary != "" {
		a.note("%s; see `sbxctl changes %s`", summary, id)
	}
}

// snapshotProgress returns what shows that a snapshot is slow. Without a terminal it only announces the first.
func (a *app) snapshotProgress() snapshot.Progress {
	announced := false
	return func(status snapshot.Status) {
		if status.First && !announced {
			announced = true
			a.note("taking the first snapshot, so that runs can be undone; later ones record only what has changed")
			a.hint("--no-snapshot starts without one")
		}
		switch {
		case !isTerminal(a.stderr):
		case status.Done:
			fmt.Fprint(a.stderr, "\r\x1b[K")
		default:
			files, size := text.Count(status.Files, "file"), text.Size(uint64(status.Bytes))
			fmt.Fprintf(a.stderr, "\rsnapshot: %s, %s\x1b[K", files, size)
		}
	}
}
