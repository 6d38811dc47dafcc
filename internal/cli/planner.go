package cli

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"sbx/internal/host/attributes"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/busapi"
	"sbx/internal/proto/handoff"
	"sbx/internal/proto/wire"
)

func init() { commands = append(commands, (*app).plannerCommand) }

// plannerCommand is what sbxd runs, as the caller, for a D-Bus method that needs the caller's files. Its standard
// input is a socket, on which it gets one job and sends one reply.
func (a *app) plannerCommand() *cobra.Command {
	serve := func(*cobra.Command, []string) error {
		sbxd, err := wire.FromStdin()
		if err != nil {
			return err
		}
		var job busapi.PlannerJob
		if err := sbxd.Receive(&job); err != nil {
			return err
		}
		if job.Changes != nil {
			list, err := a.changesForBus(*job.Changes)
			return sbxd.Send(busapi.PlannerReply{Changes: list, Failure: fail.From(err)})
		}
		p, err := a.doPlannerJob(job)
		return sbxd.Send(busapi.PlannerReply{Plan: p, Failure: fail.From(err)})
	}
	return &cobra.Command{Use: handoff.PlannerCommand, Hidden: true, Args: cobra.NoArgs, RunE: serve}
}

func (a *app) changesForBus(r record.Record) (string, error) {
	const limit = plan.MaxSize - 1<<10 // what sbxd reads of a reply
	var list strings.Builder
	a.stdout, a.stderr = &list, io.Discard
	places, err := a.places()
	switch {
	case err != nil:
	case r.Review:
		err = a.heldChanges(r, true, false)
	default:
		err = a.changes(places, r, true, false)
	}
	if list.Len() > limit {
		return "", fail.New(fail.Failed, "the list of changes is over the limit of %d MiB", plan.MaxSize>>20).
			WithHint("`sbxctl changes --json %s` has no limit", r.ID)
	}
	return list.String(), err
}

func (a *app) doPlannerJob(job busapi.PlannerJob) (*plan.Plan, error) {
	if job.Caller != nil {
		runtime.LockOSThread() // the nice value is a thread's, and from_command must be this one's child
		if err := attributes.Restrict(job.Caller); err != nil {
			return nil, fmt.Errorf("cannot take on the caller's limits: %w", err)
		}
	}
	switch {
	case job.Abandon != nil:
		abandon(job.Abandon)
		return nil, nil
	case job.Allow != nil:
		return nil, a.allow(job.Allow.Project, []string{job.Allow.Host}, false)
	case job.Answer != nil:
		return nil, a.answerForBus(*job.Answer)
	case job.Plan != nil:
		result, err := a.plan(*job.Plan, a.bus(), nil, true)
		if err != nil {
			return nil, err
		}
		return result.Plan, nil
	}
	return nil, errors.New("the planner does not know this job")
}
