package cli

import (
	"github.com/spf13/cobra"

	"sbx/internal/model/record"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/patch"
	"sbx/internal/workspace/review"
)

func init() { commands = append(commands, diffCommand) }

func diffCommand(a *app) *cobra.Command {
	var stat, asJSON bool
	cmd := &cobra.Command{
		Use:   "diff [--stat | --json] SANDBOX",
		Short: "Show held changes",
		Long: `Show held changes, during a run or after it. For a run with --review, that is everything it wrote.
Otherwise it is what the project's runs wrote to protected paths. Protected paths come first,
marked PROTECTED.

When the output is a pipe or a file, it is a patch for "git apply".`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.ExactArgs(1),
		ValidArgsFunction:     a.completeSandboxes(true),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.onHeld(args[0], review.Open, func(held *review.Held, r record.Record) error {
				if err := a.followProject(held, r); err != nil {
					return err
				}
				if len(held.Items) == 0 && !asJSON {
					a.nothingHeld(r)
					return nil
				}
				if warning, hint := held.MoveWarning(); warning != "" {
					a.note("%s", warning)
					a.hint("%s", hint)
				}
				if asJSON {
					return a.printHeldJSON(held)
				}
				if stat {
					return held.WriteStat(a.stdout)
				}
				return held.WritePatch(a.stdout, a.display())
			})
		},
	}
	cmd.Flags().BoolVar(&stat, "stat", false, "print one line for each file")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("stat", "json")
	return cmd
}

// printHeldJSON prints what `changes --json` does, but says of every file whether it is a conflict.
func (a *app) printHeldJSON(held *review.Held) error {
	list, err := held.List()
	if err != nil {
		return err
	}
	type file struct {
		changes.File
		Conflict bool `json:"conflict"`
	}
	files := make([]file, len(list.Files))
	for i, f := range list.Files {
		files[i] = file{f, f.Conflict}
	}
	return a.printJSON(struct {
		Files []file `json:"files"`
		changes.List
	}{files, list})
}

func (a *app) display() patch.Display {
	if !isTerminal(a.stdout) {
		return patch.Display{Exact: true}
	}
	return patch.Display{Paint: func(style, line string) string { return paint(a.stdout, style, line) }}
}
