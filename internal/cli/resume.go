package cli

import (
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/planner"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/review"
)

// resume makes a request continue in the layer of SANDBOX, unless that is empty.
func (a *app) resume(request *planner.Request, arg string) error {
	if arg == "" {
		return nil
	}
	places, r, err := a.ownRun(arg)
	if err != nil {
		return err
	}
	located, err := planner.Locate(*request)
	switch {
	case err != nil:
		return err
	case r.ProjectKey != located.Project.Key:
		return fail.New(fail.Failed, "%s is a run of another project, %s", r.ID, text.Line(r.Project)).
			WithHint("name that one: sbxctl start --resume %s %s", r.ID, changes.ProjectArgument(r))
	case !r.Review:
		return fail.New(fail.Failed, "%s ran without --review, so it has no layer to resume", r.ID).
			WithHint("its changes are in the project, so start without --resume")
	case r.State == record.Running:
		return fail.New(fail.Failed, "%s is still running", r.ID).
			WithHint("work in it with `sbxctl exec %[1]s`, or stop it first: sbxctl stop %[1]s", r.ID)
	case r.Backend != "" && r.Backend != request.Backend:
		return monitor.OtherBackendError(r.ID, r.Backend)
	}
	if r.MainDir != "" && request.Dir == "" && request.Worktree == "" {
		request.Dir = r.Dir
	}
	request.Review, request.Resume = true, review.LayerOf(places, r)
	return nil
}
