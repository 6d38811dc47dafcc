package watch

import (
	"fmt"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

// Reply is an answer to a question. Run and Always also say for how long Allow allows.
type Reply string

// The replies. Always does what Run does, and also adds the host to the project's policy.
const (
	Once   = Reply(plan.AnswerOnce)
	Run    = Reply(plan.AnswerRun)
	Always = Reply("always")
	Deny   = Reply(plan.AnswerDeny)
)

// Done returns the message to show after the reply has been applied to host.
func (r Reply) Done(host string) string {
	formats := map[Reply]string{
		Once:   "Allowed %s once.",
		Run:    "Allowed %s for this run.",
		Always: "Allowed %s, and added it to the policy.",
		Deny:   "Denied %s.",
	}
	return fmt.Sprintf(formats[r], host)
}

// Answer replies to an open question, and returns the host that it was about.
func (b *Board) Answer(id, question string, reply Reply) (host string, err error) {
	if !slices.Contains([]Reply{Once, Run, Always, Deny}, reply) {
		return "", fail.New(fail.Failed, "%.40q is not an answer", reply).WithHint("answer once, run, always or deny")
	}
	r, err := b.find(id, func(h *history) {
		if i := slices.IndexFunc(h.asked, func(e record.Entry) bool { return e.Question == question }); i >= 0 {
			host = hostToAllow(h.asked[i])
		}
	})
	switch {
	case err != nil:
		return "", err
	case host == "":
		return "", fail.New(fail.NotFound, "that question is no longer open")
	case reply != Always:
		return host, r.backend.Answer(id, question, plan.Answer(reply))
	}
	if err := r.backend.Answer(id, question, plan.AnswerRun); err != nil {
		return "", err
	}
	return host, b.allowAlways(r, host)
}

// Allow lets a sandbox reach a host, for this run or always. The backend checks the host against the ceilings.
func (b *Board) Allow(id, host string, reply Reply) error {
	if reply != Run && reply != Always {
		return fail.New(fail.Failed, "cannot allow a host %.40q", reply).WithHint("allow it for this run, or always")
	}
	r, err := b.find(id, nil)
	if err != nil {
		return err
	}
	if r.backend == nil {
		return fail.New(fail.NotFound, "the record of %s is gone", id)
	}
	if reply == Run || r.State == record.Running {
		err = r.backend.Allow(id, []string{host})
	}
	if err == nil && reply == Always {
		err = b.allowAlways(r, host)
	}
	if err != nil {
		return err
	}
	_, _ = b.find(id, func(h *history) { h.stopSuggesting(host) })
	return nil
}

// Stop returns once the sandbox has ended.
func (b *Board) Stop(id string) error {
	r, err := b.find(id, func(h *history) { h.stopping = true })
	if err != nil || r.backend == nil {
		return err
	}
	if err = r.backend.Stop(id); err != nil {
		_, _ = b.find(id, func(h *history) { h.stopping = false })
	}
	return err
}

// find returns a sandbox of the latest view. If visit is not nil, it is called with its history, under the lock.
func (b *Board) find(id string, visit func(*history)) (run, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, r := range b.runs() {
		if r.ID == id {
			if visit != nil {
				visit(b.histories[id])
			}
			return r, nil
		}
	}
	return run{}, fail.New(fail.NotFound, "there is no sandbox %.40q", id)
}
