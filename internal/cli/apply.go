package cli

import (
	"errors"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/review"
)

func init() { commands = append(commands, applyCommand) }

func applyCommand(a *app) *cobra.Command {
	var overwrite bool
	var branch string
	cmd := &cobra.Command{
		Use:   "apply [--overwrite | --branch NAME] SANDBOX [PATH...]",
		Short: "Write held changes to the host",
		Long: `Write held changes to the host: those at or below each PATH, or all of them if you name none.

A protected path is applied only if you name it. Your own edits and commits since the run began
are merged as git would merge them. If anything conflicts, nothing is written. What apply replaces
or removes goes to the trash first. If apply is interrupted, run it again.`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.MinimumNArgs(1),
		ValidArgsFunction:     a.completeSandboxes(true),
		RunE: func(cmd *cobra.Command, args []string) error {
			asBranch := cmd.Flags().Changed("branch")
			if asBranch && len(args) > 1 {
				return usageError{errors.New("--branch applies whole commits, so it takes no PATH")}
			}
			debug.SetGCPercent(20) // the list of changes can be long, and the default would double its memory
			return a.onHeld(args[0], review.OpenToApply, func(held *review.Held, r record.Record) error {
				if err := a.followProject(held, r); err != nil {
					return err
				}
				if !asBranch {
					return a.apply(held, r, args[1:], overwrite)
				}
				return a.applyAsBranch(held, r, branch)
			})
		},
	}
	cmd.Flags().BoolVar(&overwrite, "overwrite", false,
		"in a conflict, use the sandbox's version and put yours in the trash")
	cmd.Flags().StringVar(&branch, "branch", "", "apply only the commits, as a new branch called `NAME`")
	cmd.MarkFlagsMutuallyExclusive("overwrite", "branch")
	return cmd
}

func (a *app) apply(held *review.Held, r record.Record, args []string, overwrite bool) error {
	named, err := heldPaths(held, r, args)
	if err != nil {
		return err
	}
	nothing := len(held.Items) == 0
	done, err := held.Apply(named, overwrite)
	defer a.noteTakeBack(r, done)
	for _, note := range done.Notes {
		a.note("%s", note)
	}
	switch {
	case err != nil:
		return err
	case nothing:
		a.nothingHeld(r)
	case done.Any() || len(done.Protected) == 0:
		a.note("applied %s", done.Changes())
	}
	if done.Left.Any() {
		a.note("still held: %s", done.Left.Changes())
	}
	const stillHeld = "still held, because a protected path is applied only if you name it: %s"
	a.noteProtected(stillHeld, held, r.ID, done.Protected)
	return nil
}

// noteTakeBack prints the command that takes an apply back.
func (a *app) noteTakeBack(r record.Record, done review.Applied) {
	if done.OnlyAdded && done.Trash != "" {
		a.hint("this takes it back: %s", changes.RestoreCommand(r, done.Trash))
		return
	}
	a.noteTrash(r, done.Trash)
}

func (a *app) applyAsBranch(held *review.Held, r record.Record, branch string) error {
	left, err := held.ApplyAsBranch(branch)
	if err != nil {
		return err
	}
	a.note("the branch %s has the commits that %s had checked out", branch, r.ID)
	if len(left.Refs) > 0 {
		a.note("its changes to other refs are still held: %s", held.Names(left.Refs))
	}
	if len(left.Files) > 0 {
		a.note("its uncommitted changes are still held: %s", held.Names(left.Files))
	}
	if paths := slices.Concat(left.Refs, left.Files); len(paths) > 0 {
		const hint = "`sbxctl diff %[1]s` shows them; name those that you want, as in `sbxctl apply %[1]s %[2]s`"
		a.hint(hint, r.ID, text.Typed(held.Rel(paths[0])))
	} else {
		a.hint("it has no other changes, so you can remove its layer: sbxctl discard %s", r.ID)
	}
	return nil
}

func heldPaths(held *review.Held, r record.Record, args []string) ([]string, error) {
	named := make([]string, len(args))
	for i, arg := range args {
		named[i] = heldPath(held, arg)
		if named[i] == "" {
			return nil, fail.New(fail.NotFound, "%s holds no change at %q", r.ID, arg).
				WithHint("see `sbxctl diff --stat %s`", r.ID)
		}
	}
	return named, nil
}

// changeSet is held changes, or those of a run.
type changeSet interface {
	Dir() string
	Has(path string) bool
}

// followProject tells held where the project's policy says that it is now.
func (a *app) followProject(held *review.Held, r record.Record) error {
	// A project without a name has no policy that could move it, and one whose policy is broken may not have moved.
	if _, project, err := a.findProject(r.Project); err == nil && project.Key == r.ProjectKey {
		return held.Follow(realPath(project.Dir))
	}
	return nil
}

// heldPath resolves a PATH argument to a path with a held change, or returns "". A relative path may be
// relative to the working directory or to the project, since messages print paths in the second form.
func heldPath(held changeSet, arg string) string {
	cwd := realPath(".")
	candidates := []string{filepath.Join(cwd, arg), filepath.Join(held.Dir(), arg)}
	if filepath.IsAbs(arg) {
		inRealParent := filepath.Join(realPath(filepath.Dir(arg)), filepath.Base(arg))
		candidates = []string{filepath.Clean(arg), inRealParent, realPath(arg)}
	} else if !plan.Under(cwd, held.Dir()) && !strings.HasPrefix(arg, "..") {
		slices.Reverse(candidates)
	}
	for _, path := range candidates {
		if arg != "" && held.Has(path) {
			return path
		}
	}
	return ""
}

// realPath makes path absolute and, if it exists, resolves its symlinks.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
