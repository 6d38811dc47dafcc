package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"sbx/internal/model/text"
	"sbx/internal/planner"
	"sbx/internal/proto/control"
)

func init() { commands = append(commands, (*app).cpCommand) }

func (a *app) cpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cp FILE... SANDBOX",
		Short: "Copy files into a sandbox's /tmp",
		Long: `Copy files, such as a screenshot or a log, into a running sandbox's /tmp, and print their paths
there. Existing files are never replaced.`,
		Args: cobra.MinimumNArgs(2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			var sandboxes []string
			if len(args) > 0 {
				sandboxes, _ = a.completeSandboxes(false)(cmd, nil, typed)
			}
			return sandboxes, cobra.ShellCompDirectiveDefault
		},
		RunE: func(_ *cobra.Command, args []string) error {
			for _, name := range args[:len(args)-1] {
				inside, err := a.put(name, args[len(args)-1])
				if err != nil {
					return fmt.Errorf("cannot copy %s: %w", name, err)
				}
				fmt.Fprintln(a.stdout, text.Line(inside))
			}
			return nil
		},
	}
}

// put copies one file and returns its path inside. The content goes through a pipe,
// so that the sandbox never gets a descriptor of the host's file.
func (a *app) put(name, sandbox string) (string, error) {
	places, err := a.places()
	if err != nil {
		return "", err
	}
	file, err := planner.Open(places, name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", pathErr.Err // the caller names the file
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	conn, _, err := a.dial(sandbox)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	theirs, ours, err := os.Pipe()
	if err != nil {
		return "", err
	}
	err = conn.Send(control.Request{Put: filepath.Base(name)}, theirs)
	theirs.Close()
	if err == nil {
		_, err = io.Copy(ours, file)
	}
	ours.Close()
	var event control.Event
	replyErr := conn.Receive(&event)
	if event.Failure != nil {
		return "", event.Failure
	}
	return event.Path, cmp.Or(err, replyErr)
}
