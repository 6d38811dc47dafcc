package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"sbx/internal/backend"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
)

func init() { commands = append(commands, (*app).waitCommand) }

func (a *app) waitCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "wait [--json] SANDBOX...",
		Short: "Wait for sandboxes to end",
		Long: `Wait until every SANDBOX has ended and its output has been written. It may have ended already.

The exit status is that of the first in the list that failed, 0 if none did, and 125 if sbx could
not find out.`,
		Example: `  id=$(sbxctl start --detach --output answer.txt myproject make test)
  sbxctl wait "$id"`,
		Args:                  cobra.MinimumNArgs(1),
		Annotations:           map[string]string{runsCommand: ""},
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     forEachArgument(a.completeSandboxes(false)),
		RunE:                  func(_ *cobra.Command, args []string) error { return a.wait(args, asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print their records as JSON")
	return cmd
}

// forEachArgument completes every argument as the first.
func forEachArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return complete(cmd, nil, typed)
	}
}

func (a *app) wait(args []string, asJSON bool) error {
	var all []run
	for _, arg := range args {
		b, r, err := a.sandbox(arg, false)
		if fail.Is(err, fail.NotFound) {
			b, r, err = a.sandbox(arg, true)
		}
		if err != nil {
			return err
		}
		all = append(all, run{r, b})
	}
	var records []listed
	first := 0
	for _, one := range all {
		r, err := a.ended(one.backend, one.Record)
		if err != nil {
			return err
		}
		status := statusRefused
		if r.ExitStatus != nil {
			status = *r.ExitStatus
		}
		first = cmp.Or(first, status)
		if !asJSON {
			a.reportEnded(one.backend, r, status)
		}
		records = append(records, a.withHeld(r))
	}
	if asJSON {
		if err := a.printJSON(records); err != nil {
			return err
		}
	}
	return exitStatus(first)
}

// ended returns a sandbox's record once it has ended.
func (a *app) ended(b backend.Backend, r record.Record) (record.Record, error) {
	// This fails at once for another user's sandbox, and for one of an earlier release.
	if conn, err := b.Dial(r.ID); err == nil {
		a.bus().Release()
		if conn.Send(control.Request{Wait: true}) == nil {
			_ = conn.Receive(new(control.Event))
		}
		conn.Close()
	}
	for {
		if r, err := b.Get(r.ID); err != nil || r.State != record.Running {
			return r, err
		}
		time.Sleep(pollInterval)
	}
}

func (a *app) reportEnded(b backend.Backend, r record.Record, status int) {
	switch {
	case r.Problem != "":
		a.note("%s", r.Problem)
	case r.Reason == control.ReasonRuntime:
		a.note("%s reached its time limit, and ended with status %d", r.ID, status)
	case r.Reason != control.ReasonExit:
		a.note("%s ended with status %d (%s)", r.ID, status, r.Reason)
	case status != 0:
		a.note("%s ended with status %d", r.ID, status)
	}
	a.noteEnd(b, r.ID)
}
