package cli

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/review"
)

func init() { commands = append(commands, applyCommand) }

func applyCommand(a *app) *cobra.Command {
	var overwrite bool
	var branch string
	cmd := &cobra.Command{
		Use:   "apply [--overwrite | --branch NAME] SANDBOX [PATH...]",
		Short: "Make the changes that were held real",
		Long: "Make the changes that were held real: those at or below each PATH, or else all of them.\n" +
			"A protected path is applied only when it is named. If a file has changed on the host too,\n" +
			"nothing is written. If apply is cut short, run it again.",
		DisableFlagsInUseLine: true,
		Args:                  cobra.MinimumNArgs(1),
		ValidArgsFunction:     a.completeSandboxes(true),
		RunE: func(cmd *cobra.Command, args []string) error {
			asBranch := cmd.Flags().Changed("branch")
			if asBranch && len(args) > 1 {
				return usageError{errors.New("--branch takes whole commits, and no PATH")}
			}
			return a.onHeld(args[0], review.Open, func(held *review.Held, r record.Record) error {
				if !asBranch {
					return a.apply(held, r, args[1:], overwrite)
				}
				err := held.ApplyAsBranch(branch)
				if err == nil {
					a.note("the branch %s has the commits of %s", branch, r.ID)
					a.hint("what it did not commit is still held; `sbxctl discard %s` drops that", r.ID)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "in a conflict, take the sandbox's version and save yours outside the project")
	cmd.Flags().StringVar(&branch, "branch", "", "take only the commits, as a new branch of this `NAME`")
	cmd.MarkFlagsMutuallyExclusive("overwrite", "branch")
	return cmd
}

func (a *app) apply(held *review.Held, r record.Record, args []string, overwrite bool) error {
	named := make([]string, len(args))
	for i, arg := range args {
		if named[i] = heldPath(held, arg); named[i] == "" {
			return fail.New(fail.NotFound, "%s holds no change at %q", r.ID, arg).WithHint("see `sbxctl diff --stat %s`", r.ID)
		}
	}
	nothing := len(held.Items) == 0
	done, err := held.Apply(named, overwrite)
	for _, saved := range done.Saved {
		a.note("your version is saved as %s", text.Line(saved))
	}
	switch {
	case err != nil:
		return err
	case nothing:
		a.nothingHeld(r)
	case done.Git:
		a.note("applied the changes to %s, and those in git", text.Count(done.Files, "file"))
	case done.Files > 0 || len(done.Protected) == 0:
		a.note("applied the changes to %s", text.Count(done.Files, "file"))
	}
	if done.Left > 0 {
		a.note("the changes to %s are still held", text.Count(done.Left, "file"))
	}
	if len(done.Protected) > 0 {
		a.note("still held, since a protected path is applied only when it is named: %s", held.Names(done.Protected))
		a.hint("read `sbxctl diff %[1]s`, then: sbxctl apply %[1]s %s", r.ID, text.Line(text.Shell(held.Rel(done.Protected[0]))))
	}
	return nil
}

// heldPath takes a relative PATH from the working directory, or else from the project, as messages give it.
func heldPath(held *review.Held, arg string) string {
	cwd := realPath(".")
	tries := []string{filepath.Join(cwd, arg), filepath.Join(held.Dir(), arg)}
	if filepath.IsAbs(arg) {
		tries = []string{filepath.Clean(arg), filepath.Join(realPath(filepath.Dir(arg)), filepath.Base(arg)), realPath(arg)}
	} else if !plan.Under(cwd, held.Dir()) && !strings.HasPrefix(arg, "..") {
		tries[0], tries[1] = tries[1], tries[0]
	}
	for _, path := range tries {
		if arg != "" && held.Has(path) {
			return path
		}
	}
	return ""
}

// realPath follows the symlinks in a path that exists.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
