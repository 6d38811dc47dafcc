package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/review"
)

func init() {
	commands = append(commands, (*app).undoCommand)
	undoing.define("undo", (*app).undoRun)
}

var undoing takeBack[undoRequest]

type undoRequest struct {
	Places         paths.User
	Run            record.Record
	Paths          []string
	Yes, Overwrite bool
}

func (a *app) undoCommand() *cobra.Command {
	var yes, overwrite bool
	cmd := &cobra.Command{
		Use:   "undo [--yes] [--overwrite] SANDBOX [PATH...]",
		Short: "Put files and git refs back as they were before a run",
		Long: `Put each PATH, or everything that changed during a run, back as it was at the start. undo shows what it
will do, and asks. Your own edits during the run are among the changes. The path .git stands for
the commits, branches and index, and .git/refs/heads/NAME for one branch.

What has changed again since the run ended is a conflict. It is kept, and the exit status is 1.
Everything that undo removes or replaces goes to the trash. If it is interrupted, run it again.`,
		Example: `  sbxctl undo myproject
  sbxctl undo 3f9c2a71b0de src/main.go docs`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.MinimumNArgs(1),
		ValidArgsFunction:     a.completeSandboxes(true),
		RunE:                  func(_ *cobra.Command, args []string) error { return a.undo(args, yes, overwrite) },
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask for confirmation")
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "also put back what has changed since the run ended")
	return cmd
}

func (a *app) undo(args []string, yes, overwrite bool) error {
	places, r, err := a.ownRun(args[0])
	if err != nil {
		return err
	}
	if r.Review {
		return fail.New(fail.Failed, "%s ran with --review, so it has changed nothing itself", r.ID).
			WithHint("`sbxctl discard %s` drops what is held, and `sbxctl trash list %s` has what apply replaced",
				r.ID, changes.ProjectArgument(r))
	}
	return a.undoRun(undoRequest{places, r, args[1:], yes, overwrite})
}

func (a *app) undoRun(request undoRequest) error {
	r := request.Run
	run, err := changes.Open(request.Places, r)
	if err != nil {
		return err
	}
	defer run.Close()
	named := make([]string, len(request.Paths))
	for i, arg := range request.Paths {
		if named[i] = cmp.Or(heldPath(run, arg), heldPath(run, run.GitPath(arg))); named[i] == "" {
			return fail.New(fail.NotFound, "%s has no recorded change at %q", r.ID, arg).
				WithHint("see `sbxctl changes %s`", r.ID)
		}
	}
	undo, err := run.PlanUndo(named, request.Overwrite)
	if err != nil {
		return err
	}
	handedOver, unavailable := undoing.handOver(undo, request)
	if handedOver {
		return unavailable
	}
	a.printUndo(undo)
	if undo.Empty() {
		if undo.Conflicts() == 0 && !undo.KeepsContainers() {
			a.note("there is nothing to undo of %s", r.ID)
		}
	} else if err := a.doUndo(undo, request); err != nil {
		return err
	}
	return a.reportKept(undo, r, unavailable)
}

func (a *app) doUndo(undo *changes.Undo, request undoRequest) error {
	r, everything := request.Run, len(request.Paths) == 0
	if everything {
		a.note("your own edits during the run are among these changes")
		a.hint("to undo only some of them, name their paths: sbxctl undo %s PATH...", r.ID)
	}
	if err := a.confirmUndo(request.Yes); err != nil {
		return err
	}
	entry, err := undo.Do()
	switch {
	case err != nil:
	case undo.KeepsContainers():
		a.note("undone in part")
	case undo.Conflicts() > 0:
		a.note("undone, except for the conflicts")
	default:
		a.note("undone")
	}
	a.noteTrash(r, entry)
	if err != nil {
		return err
	}
	if everything && review.Size(request.Places, r) > 0 {
		a.note("the run's changes to protected paths never reached your project, but later sandboxes still see them")
		a.hint("`sbxctl diff %[1]s` shows them, `sbxctl discard %[1]s` discards them", r.ID)
	}
	return nil
}

func (a *app) printUndo(undo *changes.Undo) {
	for _, file := range undo.List.Files {
		verb := "restore"
		if file.Conflict {
			verb = "keep"
		} else if file.Change == changes.Added {
			verb = "remove"
		}
		fmt.Fprintf(a.stdout, "%-9s %s%s\n", verb, text.Line(file.Path), marks(a.stdout, file))
	}
	for _, folder := range undo.Folders {
		a.printFolder(folder)
	}
	for _, ref := range undo.List.Refs {
		verb := "keep"
		if !ref.Conflict {
			verb = "reset"
			ref.Before, ref.After = ref.After, ref.Before
		}
		printRef(a.stdout, verb, ref)
	}
	for _, gitDir := range undo.Repositories {
		fmt.Fprintf(a.stdout, "%-9s what the run changed of git's own files in %s\n", "restore", text.Line(gitDir))
	}
	if undo.Reowned > 0 {
		fmt.Fprintf(a.stdout, "%-9s the owner of %s\n", "restore", text.Count(undo.Reowned, "path"))
	}
	if undo.Overwritten > 0 {
		a.note("this also takes back %s that came later", text.Count(undo.Overwritten, "change"))
	}
	if len(undo.Backups) > 0 {
		a.note("the later commits stay in %s", text.Names(undo.Backups))
	}
	if len(undo.Users) > 0 {
		a.note("leaving %s, which the sandbox could not write; name it to put it back too", text.Names(undo.Users))
	}
	if len(undo.Elsewhere) > 0 {
		const format = "leaving %s, which may be the work of another worktree; name it to put it back too"
		a.note(format, text.Names(undo.Elsewhere))
	}
	a.noteGaps(undo.List.NotCovered)
}

func (a *app) confirmUndo(yes bool) error {
	switch {
	case yes:
	case !term.IsTerminal(unix.Stdin) || !term.IsTerminal(unix.Stderr):
		return fail.New(fail.Failed, "nothing was changed, because there is no terminal to ask on").
			WithHint("add --yes")
	case !a.confirm("Undo these changes?"):
		return errors.New("nothing was changed")
	}
	return nil
}

// reportKept fails if an undo has left something that it was asked to take back.
func (a *app) reportKept(undo *changes.Undo, r record.Record, unavailable error) error {
	if len(undo.Unnamed) > 0 {
		const format = "kept %s: your tools run such files automatically, and the earlier version may be that of " +
			"another sandbox, which was running at the time"
		a.note(format, text.Names(undo.Unnamed))
		a.hint("read `sbxctl changes --patch %[1]s`, then: sbxctl undo %[1]s -- %s", r.ID, text.Typed(undo.Unnamed[0]))
	}
	if len(undo.OnlyCopies) > 0 {
		const format = "kept %s: it was moved in from an ignored folder or from elsewhere, so this may be the only copy"
		a.note(format, text.Names(undo.OnlyCopies))
		a.hint("move it back yourself, or add --overwrite, which puts it in the trash")
	}
	a.noteContainers(undo, unavailable)
	err := conflictError(undo)
	if err == nil && (len(undo.Unnamed)+len(undo.OnlyCopies) > 0 || undo.KeepsContainers()) {
		return exitStatus(statusFailed)
	}
	return err
}

func conflictError(undo *changes.Undo) error {
	if len(undo.Lost) > 0 {
		return fmt.Errorf("cannot restore %s: the stored version is missing", text.Names(undo.Lost))
	}
	if undo.Conflicts() == 0 {
		return nil
	}
	return fail.New(fail.Failed, "kept %s with later changes", text.Count(undo.Conflicts(), "conflict")).
		WithHint("add --overwrite to take those back too; they then go to the trash")
}
