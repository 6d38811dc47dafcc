package ask

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"sbx/internal/backend"
	"sbx/internal/cli/allow"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/planner"
	"sbx/policies"
)

// User is the one who answers.
type User struct {
	// Caller needs only Env, User and Places.
	Caller   planner.Request
	Backends []backend.Backend
}

// Answer replies to a question, and returns what to tell the user. If a grant fails, the question stays open.
func (u User) Answer(q Question, reply Reply) (done string, err error) {
	if err := reply.Check(); err != nil {
		return "", err
	}
	if q.Request != nil {
		return u.answerRequest(q, reply)
	}
	host := q.Subject().Value
	if reply != Always {
		return reply.Done(host), q.Backend.Answer(q.Run.ID, q.Question, plan.Answer(reply))
	}
	if err := q.Backend.Answer(q.Run.ID, q.Question, plan.AnswerRun); err != nil {
		return "", err
	}
	if _, err := u.Grant(q.Sandbox(), policies.Grant{Allow: []string{host}}, Always); err != nil {
		return "", fmt.Errorf("%s is allowed for this run, but was not added to the policy: %w", host, err)
	}
	return reply.Done(host), nil
}

// Sandbox returns the sandbox that asks.
func (q Question) Sandbox() allow.Sandbox { return allow.Sandbox{Record: q.Run, Backend: q.Backend} }

func (u User) answerRequest(q Question, reply Reply) (done string, err error) {
	r := q.Request
	if reply == Deny {
		return reply.Done(r.String()), q.Backend.Answer(q.Run.ID, q.Question, plan.AnswerDeny)
	}
	if reply == Once {
		reply = Run
	}
	// Its paths have been resolved since the gateway checked it.
	if err := r.Check(); err != nil {
		return "", err
	}
	grant := policies.Grant{
		Allow: r.Hosts, Read: r.Read, Write: r.Write, Reveal: r.Reveal,
		Publish: r.Publish, HostPorts: r.HostPorts, Use: r.Use,
	}
	leftOut, err := u.leftOut(q.Sandbox(), grant.Use)
	if err != nil {
		return "", err
	}
	outcome, err := u.Grant(q.Sandbox(), grant, reply)
	if err != nil {
		return "", err
	}
	outcome.Notes = append(outcome.Notes, leftOut...)
	answer := plan.AnswerGranted
	if len(outcome.Pending)+len(leftOut) > 0 {
		answer = plan.AnswerPartly
	}
	if err := q.Backend.Answer(q.Run.ID, q.Question, answer); err != nil && isOpen(q) {
		return "", fmt.Errorf("%s was granted, but the sandbox was not told: %w", r, err)
	}
	return reply.Done(r.String()) + Remarks(outcome), nil
}

// leftOut says what the presets would lose to a ceiling. Unlike other grants, they are not refused for that.
func (u User) leftOut(s allow.Sandbox, presets []string) (notes []string, err error) {
	if len(presets) == 0 {
		return nil, nil
	}
	before, err := allow.Preview(u.Caller, s, policies.Grant{})
	if err != nil {
		return nil, err
	}
	after, err := allow.Preview(u.Caller, s, policies.Grant{Use: presets})
	if err != nil {
		return nil, err
	}
	for _, excess := range after.Policy.LeftOut {
		if !slices.Contains(before.Policy.LeftOut, excess) {
			notes = append(notes, "Left out: "+excess.Summary())
		}
	}
	return notes, nil
}

// isOpen is false if the gateway has seen the grant and closed the question by itself, or the sandbox has ended.
func isOpen(q Question) bool {
	run, err := q.Backend.Get(q.Run.ID)
	if err == nil {
		_, err = Find(q.Backend, run, q.Question)
	}
	return !fail.Is(err, fail.NotFound)
}

// Remarks returns what else the user should know of a grant, in lines that each start with a newline.
func Remarks(outcome allow.Outcome) string {
	var remarks strings.Builder
	for _, note := range outcome.Notes {
		remarks.WriteString("\n" + text.Block(note))
	}
	var pending []string
	for _, p := range outcome.Pending {
		pending = append(pending, p.String())
	}
	if len(pending) > 0 {
		remarks.WriteString("\nOnly a new start can get " + text.Names(pending) + ".")
	}
	return remarks.String()
}

// Grant gives a sandbox something for its run. With Always it goes to the project's policy and its other sandboxes too.
// Paths must be real. The result is the outcome for this sandbox, which is empty if it has ended.
func (u User) Grant(s allow.Sandbox, grant policies.Grant, reply Reply) (own allow.Outcome, err error) {
	order := allow.Order{Grant: grant, Caller: u.Caller, Sandboxes: []allow.Sandbox{s}, Pinned: true}
	order.Caller.Cwd = "/"
	var unlisted error
	if reply == Always {
		if order.Project, err = u.Locate(s.Record); err != nil {
			return own, err
		}
		if _, err := allow.Check(order.Project.Catalog, order.Project.Defined, grant.Allow); err != nil {
			return own, err
		}
		order.Sandboxes, unlisted = allow.Running(u.Backends, s.ProjectKey)
	}
	granted, err := allow.Grant(order)
	for _, outcome := range granted.Outcomes {
		if outcome.ID == s.ID {
			own = outcome
		}
	}
	switch {
	case err != nil:
		return own, err
	case unlisted != nil:
		return own, fmt.Errorf("it was added to the policy, but not to every running sandbox: %w", unlisted)
	}
	return own, nil
}

// Locate finds a sandbox's project. The name in the record may belong to another project
// by now, or be that of a folder with no policy, so the result must have the record's key.
func (u User) Locate(r record.Record) (project *planner.Located, err error) {
	if int(r.UID) != os.Getuid() {
		return nil, fail.New(fail.Denied, "the policy of %s belongs to %s", r.Project, r.User)
	}
	request := u.Caller
	request.Cwd = "/"
	for _, arg := range []string{r.Project, r.OwnDir()} {
		request.Project = arg
		project, err = planner.Locate(request)
		if err == nil && project.Project.Key == r.ProjectKey {
			return project, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, fail.New(fail.NotFound, "%s is no longer the project in %s", r.Project, r.OwnDir()).
		WithHint("see `sbxctl projects`")
}
