package gateway

import (
	"fmt"
	"net"
	"testing"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

func askingRig(t *testing.T) (*rig, plan.Rules) {
	policy := allowing()
	policy.Network.Ask = true
	r := newRig(t, policy)
	r.serveTCP(7, echo)
	return r, policy
}

func (r *rig) openQuestions(want int) []record.Entry {
	var open []record.Entry
	eventually(r.t, fmt.Sprint(want, " open questions"), func() bool {
		open = record.OpenQuestions(r.entries(), time.Now())
		return len(open) == want
	})
	return open
}

func TestConnectionsToOneHostShareAQuestion(t *testing.T) {
	r, policy := askingRig(t)
	conns := []net.Conn{r.connect("a.test:7"), r.connect("a.test:7"), r.connect("a.test:7")}
	r.openQuestions(1)
	time.Sleep(2 * answerPollInterval) // a second question would show by now
	question := r.openQuestions(1)[0]
	has(t, question.Suggest, "a.test:7")
	count(t, "lookups", locked(r, &r.lookups), 0)
	policy.Answers = map[string]plan.Answer{question.Question: plan.AnswerRun}
	policy.Network.Allow = rules(question.Suggest)
	r.setRules(policy)
	for _, conn := range append(conns, r.connect("a.test:7")) {
		has(t, exchangeLine(conn, "through"), "through")
	}
	r.openQuestions(0)
}

func TestOnceHoldsOnlyForTheWaitingConnection(t *testing.T) {
	r, policy := askingRig(t)
	first := r.connect("a.test:7")
	policy.Answers = map[string]plan.Answer{r.openQuestions(1)[0].Question: plan.AnswerOnce}
	r.setRules(policy)
	has(t, exchangeLine(first, "through"), "through")

	second := r.connect("a.test:7")
	policy.Answers[r.openQuestions(1)[0].Question] = plan.AnswerDeny
	r.setRules(policy)
	lacks(t, exchangeLine(second, "through"), "through")
	r.conns.abortDenied(r.rules.current)
	has(t, exchangeLine(first, "still"), "still")
}

func TestNoAnswerIsADenial(t *testing.T) {
	r, _ := askingRig(t)
	r.questions.timeout = answerPollInterval
	has(t, r.get("http://a.test"), "403", "no answer")
	r.openQuestions(0)
}

func TestAnswerCannotOverrideACeiling(t *testing.T) {
	r, policy := askingRig(t)
	conn := r.connect("a.test:7")
	policy.Answers = map[string]plan.Answer{r.openQuestions(1)[0].Question: plan.AnswerOnce}
	policy.Bounds.Network = []plan.NetworkBound{{Name: "all", Limited: true}}
	r.setRules(policy)
	lacks(t, exchangeLine(conn, "through"), "through")
	has(t, r.get("http://b.test"), "403", "above the ceiling")
	r.openQuestions(0)
}

func TestOpenQuestionsAreBounded(t *testing.T) {
	r, _ := askingRig(t)
	for i := range maxQuestions {
		r.connect(fmt.Sprintf("h%d.test:7", i))
	}
	r.openQuestions(maxQuestions)
	has(t, r.get("http://more.test"), "403", "too many questions")
	r.questions.denyAll()
	r.openQuestions(0)
}
