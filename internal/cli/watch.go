package cli

import (
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
)

func init() { commands = append(commands, (*app).watchCommand) }

func (a *app) watchCommand() *cobra.Command {
	var web bool
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Show your sandboxes live, and answer the questions of --ask",
		Long: `Show your sandboxes live: their state, CPU, memory, and the connections that were
allowed and denied. Keys answer the questions of "start --ask", allow a denied
host and stop a sandbox.

With --web, serve the same as a page on this machine's loopback, with each
sandbox's policy and held changes. Open the address that is printed.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.watch(web) },
	}
	cmd.Flags().BoolVar(&web, "web", false, "serve a page for your browser")
	return cmd
}

// watch executes sbx-watch. That is a separate program, so that sbxctl links no terminal UI library or web server.
func (a *app) watch(web bool) error {
	if !web && (!term.IsTerminal(syscall.Stdin) || !term.IsTerminal(syscall.Stdout)) {
		return fail.New(fail.Failed, "watch needs a terminal").
			WithHint("use `sbxctl watch --web`, or in a script `sbxctl list --json` and `sbxctl log --follow`")
	}
	places, err := a.places()
	if err != nil {
		return err
	}
	if err := os.Setenv("HOME", places.Home); err != nil {
		return err
	}
	program, err := paths.Program("sbx-watch")
	if err != nil {
		return err
	}
	err = syscall.Exec(program, []string{program, fmt.Sprint("--web=", web)}, os.Environ())
	return fmt.Errorf("cannot run %s: %w", program, err)
}
