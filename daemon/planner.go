package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/busapi"
	"sbx/internal/proto/wire"
)

// runAs runs sbxctl as the caller, which is how sbxd gets at a user's files. It returns both output streams.
func runAs(c *caller, user account.User, input []byte, args ...string) (output, complaint []byte, err error) {
	program, err := paths.Program("sbxctl")
	if err != nil {
		return nil, nil, err
	}
	gid := user.GID
	if !slices.Contains(c.groups, gid) {
		gid = c.groups[0]
	}
	ctx, cancel := context.WithTimeout(context.Background(), busPatience)
	defer cancel()
	var stdout, stderr boundedBuffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", loginEnv(user), time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: c.uid, Gid: gid, Groups: c.groups}}
	err = cmd.Run()
	return stdout.data, stderr.data, err
}

// planAs runs the planner as the caller. Its answer is no more trusted than a plan from the bus.
func planAs(c *caller, user account.User, request busapi.PlanRequest) (*plan.Plan, error) {
	input, err := wire.Marshal(request)
	if err != nil || len(input) > maxPlanSize {
		return nil, fail.New(fail.Failed, "the request is over the limit of %d MiB", maxPlanSize>>20)
	}
	output, _, err := runAs(c, user, input, busapi.PlanCommand)
	var reply busapi.PlanReply
	if err == nil {
		err = wire.Unmarshal(output, &reply)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot plan the sandbox: %w", err)
	case reply.Failure != nil:
		return nil, reply.Failure
	case reply.Plan == nil:
		return nil, errors.New("cannot plan the sandbox: the planner gave no plan")
	}
	return reply.Plan, nil
}

// allowAs adds a host to the policy of the sandbox's project, as the caller.
func allowAs(c *caller, user account.User, r record.Record, host string) error {
	project := r.Dir
	if r.ProjectKey == r.Project {
		project = r.Project
	}
	_, complaint, err := runAs(c, user, nil, "allow", "--", project, host)
	if err == nil {
		return nil
	}
	cause, hint, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(complaint), "sbxctl: ")), "\nhint: ")
	return fail.New(fail.Failed, "%s is allowed for this run, but was not added to the policy: %s", host, cmp.Or(cause, err.Error())).WithHint("%s", hint)
}

// loginEnv stands in for the caller's environment, which the bus does not carry.
func loginEnv(user account.User) []string {
	return []string{
		"HOME=" + user.Home, "USER=" + user.Name, "LOGNAME=" + user.Name, "SHELL=" + user.Shell,
		"PATH=" + user.Home + "/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"LANG=C.UTF-8", "TERM=xterm-256color", fmt.Sprintf("XDG_RUNTIME_DIR=/run/user/%d", user.UID),
	}
}

type boundedBuffer struct{ data []byte }

func (b *boundedBuffer) Write(more []byte) (int, error) {
	if len(b.data)+len(more) > maxPlanSize {
		return 0, io.ErrShortBuffer
	}
	b.data = append(b.data, more...)
	return len(more), nil
}
