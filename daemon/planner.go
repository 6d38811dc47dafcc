package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/busapi"
	"sbx/internal/proto/handoff"
	"sbx/internal/proto/wire"
	"sbx/unitgen"
)

// plannerDirPrefix starts the name of a planner unit's folder, among the sandboxes' folders.
const plannerDirPrefix = "planner-"

var errPlannerTimeout = fmt.Errorf("the planner did not finish within %g minutes", unitgen.PlannerTimeout.Minutes())

// planAs runs the planner as the caller. Its plan is no more trusted than one from the bus.
func (all *sandboxes) planAs(c *caller, user account.User, request busapi.PlanRequest) (*plan.Plan, error) {
	limits, err := callerLimits(c.pid, c.uid)
	if err != nil {
		return nil, err
	}
	reply, err := all.askPlanner(c, user, busapi.PlannerJob{Plan: &request, Caller: limits})
	switch {
	case errors.Is(err, errPlannerTimeout):
		return nil, fail.New(fail.Failed, "cannot plan the sandbox: %v", err).
			WithHint("the first snapshot of a large project takes long: start it once with sbxctl, which has no time " +
				"limit, or pass the option no_snapshot")
	case err != nil:
		return nil, fmt.Errorf("cannot plan the sandbox: %w", err)
	case reply.Failure != nil:
		return nil, reply.Failure
	case reply.Plan == nil:
		return nil, errors.New("cannot plan the sandbox: the planner gave no plan")
	case c.hasLeft():
		all.abandonAs(c, user, reply.Plan)
		// Its own timeout may be shorter than the planner's, and it will never learn the sandbox's id.
		return nil, errors.New("the caller left the bus before the sandbox was planned")
	}
	return reply.Plan, nil
}

// abandonAs has sbxctl take back the worktree that it has made for a start which did not happen.
func (all *sandboxes) abandonAs(c *caller, user account.User, p *plan.Plan) {
	if p.Worktree != nil {
		_, _ = all.askPlanner(c, user, busapi.PlannerJob{Abandon: p}) // the caller needs the start's own error
	}
}

// allowAs adds a host to the policy of the sandbox's project, as the caller.
func (all *sandboxes) allowAs(c *caller, user account.User, r record.Record, host string) error {
	request := busapi.AllowRequest{Project: r.OwnDir(), Host: host}
	if r.ProjectKey == r.Project {
		request.Project = r.Project
	}
	reply, err := all.askPlanner(c, user, busapi.PlannerJob{Allow: &request})
	failure := cmp.Or(fail.From(err), reply.Failure)
	if failure == nil {
		return nil
	}
	return fail.New(fail.Failed, "%s is allowed for this run, but was not added to the policy: %v", host, failure).
		WithHint("%s", failure.Hint)
}

// grantAs has sbxctl grant a request, as the caller. It sends the new plan and the answer as any client does.
func (all *sandboxes) grantAs(c *caller, user account.User, request busapi.AnswerRequest) error {
	reply, err := all.askPlanner(c, user, busapi.PlannerJob{Answer: &request})
	if err == nil && reply.Failure != nil {
		return reply.Failure
	}
	return err
}

// askPlanner is how sbxd gets at a user's files: it runs sbxctl as the caller, in a transient unit in the
// caller's slice. So whatever the user does to that process costs only their own unit, which systemd ends.
func (all *sandboxes) askPlanner(c *caller, user account.User, job busapi.PlannerJob) (busapi.PlannerReply, error) {
	var reply busapi.PlannerReply
	gid := user.GID
	if !slices.Contains(c.groups, gid) {
		gid = c.groups[0]
	}
	who, err := c.identity(gid)
	if err != nil {
		return reply, err
	}
	sbxctl, err := paths.Program("sbxctl")
	if err != nil {
		return reply, err
	}
	id := plannerDirPrefix + plan.NewID()
	dir := all.store.RunDir(id)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return reply, err
	}
	defer all.store.Remove(id)
	host := unitgen.Host{UID: c.uid, Programs: all.programs, Store: all.store}
	// None of this is the caller's text, and maxCalls limits how many planners they have.
	config, err := wire.Marshal(handoff.Config{Identity: who, Sbxctl: sbxctl, Env: loginEnv(user)})
	if err == nil {
		err = os.WriteFile(host.SetupConfig(id), config, 0o600)
	}
	if err != nil {
		return reply, err
	}
	boot, err := listenForUnit(dir)
	if err != nil {
		return reply, err
	}
	defer boot.Close()
	c.endTurn()
	defer c.awaitTurn()
	unit := unitgen.Planner(id, host)
	deadline := time.Now().Add(unitgen.PlannerTimeout) // earlier than systemd's, which counts from the unit's start
	if err := all.systemd.start(unit, cancelStops); err != nil {
		return reply, err
	}
	defer func() { _ = all.systemd.stop(unit.Name) }()
	planner, err := all.systemd.accept(boot, unit.Name, deadline)
	if err != nil {
		return reply, err
	}
	defer planner.Close()
	if err := planner.Send(job); errors.Is(err, wire.ErrTooLarge) {
		return reply, err
	}
	// After any other error in sending, sbx-setup may have said why it failed.
	err = planner.ReceiveAtMost(&reply, plan.MaxSize)
	if err != nil && time.Now().After(deadline) {
		err = errPlannerTimeout
	}
	return reply, err
}

// removePlannerDirs cleans up after an sbxd that was killed.
func (all *sandboxes) removePlannerDirs() {
	dirs, _ := filepath.Glob(all.store.RunDir(plannerDirPrefix + "*"))
	for _, dir := range dirs {
		_ = os.RemoveAll(dir)
	}
}

// loginEnv replaces the caller's environment, which the bus does not carry.
func loginEnv(user account.User) []string {
	return []string{
		"HOME=" + user.Home, "USER=" + user.Name, "LOGNAME=" + user.Name, "SHELL=" + user.Shell,
		"PATH=" + user.Home + "/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"LANG=C.UTF-8", "TERM=xterm-256color", fmt.Sprintf("XDG_RUNTIME_DIR=/run/user/%d", user.UID),
	}
}
