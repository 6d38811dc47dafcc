package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/cli/doctor"
	"sbx/internal/cli/verify"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/planner"
)

func init() { commands = append(commands, (*app).verifyCommand) }

func (a *app) verifyCommand() *cobra.Command {
	var asJSON bool
	var backendName string
	cmd := &cobra.Command{
		Use:   "verify [--json] [--backend B] PROJECT",
		Short: "Try to escape from a project's sandbox, on this host",
		Long: "Try to escape from a project's sandbox, under its real policy and on this host.\n" +
			"The test contacts only what it has set up itself. The exit status is 1 if a check fails.",
		Args:                  cobra.ExactArgs(1),
		ValidArgsFunction:     byPosition(a.completeProjects),
		DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			report, err := a.verify(args[0], backendName)
			if err != nil {
				return fmt.Errorf("cannot verify %s: %w", args[0], err)
			}
			if asJSON {
				err = a.printJSON(report)
			} else {
				err = a.printVerification(report)
			}
			if err == nil && !report.OK {
				return exitStatus(statusFailed)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	backendFlag(cmd, &backendName)
	return cmd
}

func (a *app) verify(project, backendName string) (*verify.Report, error) {
	b, err := a.backend(backendName)
	if err != nil {
		return nil, err
	}
	request, err := a.request(project, b)
	if err != nil {
		return nil, err
	}
	request.Command = []string{"/bin/sh"}
	planned, err := planner.Build(request)
	if err != nil {
		return nil, doctor.WithHint(err, b.Name())
	}
	// A running sandbox of the project may hold the published ports, and no check needs them.
	planned.Plan.Network.Publish = nil
	ceilings, err := a.ceilings()
	if err != nil {
		return nil, err
	}
	ctx, stop := untilInterrupted()
	defer stop()
	report, err := verify.Run(ctx, b, ceilings, request, planned.Plan)
	if err != nil {
		return nil, doctor.WithHint(err, b.Name())
	}
	result := record.Verification{
		OK: report.OK, Passed: report.Passed, Failed: report.Failed, Skipped: report.Skipped,
		Project: report.Project, Sandbox: report.Sandbox,
	}
	if err := b.Verified(result); err != nil {
		a.note("`sbxctl status` will not show this result: %v", err)
	}
	for _, note := range report.Notes {
		a.note("%s", note)
	}
	return report, nil
}

func (a *app) printVerification(report *verify.Report) error {
	rows := [][]string{{"RESULT", "PROBE", "OBSERVED", "CONTROL"}}
	var failures strings.Builder
	for _, check := range report.Checks {
		result := string(check.Result)
		if check.Result == verify.Fail {
			result = "FAIL"
			cause := text.Line(describeOrigin(check.Origin))
			fmt.Fprintf(&failures, "%s: expected %s\n  %s\n", check.Name, check.Expected, cause)
		}
		rows = append(rows, []string{result, check.Name, check.Observed, check.Control})
	}
	if err := a.printTable(rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(a.stdout, "\n%s%s on the %s backend: %d passed, %d failed, %d skipped\n",
		&failures, text.Line(report.Project), report.Backend, report.Passed, report.Failed, report.Skipped)
	return err
}

func describeOrigin(origin string) string {
	if origin == "" {
		return "no line of policy explains this; `sbxctl doctor` checks the host"
	}
	return origin + " opens this"
}
