package daemon

import (
	"slices"

	"github.com/godbus/dbus/v5"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

// The public methods that widen a running sandbox, which only its own user may do.

// answerAlways is plan.AnswerRun, and an entry in the project's policy.
const answerAlways plan.Answer = "always"

func (a *api) withOwn(sender dbus.Sender, id string, method func(*caller, record.Record) error) *dbus.Error {
	return a.enter(sender, func(c *caller) error {
		r, err := a.store.Get([]uint32{c.uid}, id)
		if err != nil {
			return err
		}
		return method(c, r)
	})
}

func (a *api) busAllow(sender dbus.Sender, id string, hosts []string) *dbus.Error {
	return a.withOwn(sender, id, func(_ *caller, r record.Record) error { return a.store.Allow(r, hosts, a.hostCheck(r)) })
}

func (a *api) busAnswer(sender dbus.Sender, id, question, answer string) *dbus.Error {
	return a.withOwn(sender, id, func(c *caller, r record.Record) error {
		switch answer := plan.Answer(answer); answer {
		case plan.AnswerOnce, plan.AnswerRun, plan.AnswerDeny:
			return a.store.Answer(r, question, answer, a.hostCheck(r))
		case answerAlways:
			return a.answerAlways(c, r, question)
		}
		return fail.New(fail.Failed, "%.40q is not an answer", answer).WithHint("answer once, run, always or deny")
	})
}

func (a *api) answerAlways(c *caller, r record.Record, question string) error {
	user, err := c.admit()
	if err != nil {
		return err
	}
	open, err := a.store.Questions(r)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(open, func(e record.Entry) bool { return e.Question == question })
	if i < 0 {
		return fail.New(fail.NotFound, "the sandbox %s has no open question %.40q", r.ID, question)
	}
	if err := a.store.Answer(r, question, plan.AnswerRun, a.hostCheck(r)); err != nil {
		return err
	}
	return allowAs(c, user, r, open[i].Suggest)
}

func (a *api) busQuestions(sender dbus.Sender) (list []fields, reply *dbus.Error) {
	reply = a.enter(sender, func(c *caller) error {
		records, err := a.store.Find([]uint32{c.uid}, false)
		for _, r := range records {
			open, _ := a.store.Questions(r)
			for _, question := range open {
				list = append(list, questionFields(r, question))
			}
		}
		return err
	})
	return list, reply
}
