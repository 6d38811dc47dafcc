package gateway

import (
	"maps"
	"slices"
	"sync"
	"time"

	"sbx/internal/gateway/logbook"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

const (
	maxQuestions = 16
	answerPoll   = 100 * time.Millisecond
)

// questions holds connections while the user is asked. A question leaves through
// the log and its answer comes in the rules, and the sandbox can write to neither.
type questions struct {
	rules    *rulesFile
	book     *logbook.Book
	patience time.Duration

	mu sync.Mutex
	// open is keyed by what an answer would add to allow.
	open map[string]*question
}

type question struct {
	id      string
	subject string
	target  verdict.Target
	closed  chan struct{}
	outcome verdict.Verdict
}

func newQuestions(rules *rulesFile, book *logbook.Book) *questions {
	return &questions{rules: rules, book: book, patience: record.QuestionTime, open: map[string]*question{}}
}

// ask turns a verdict of ask into allow or deny.
func (qs *questions) ask(t verdict.Target, v verdict.Verdict) verdict.Verdict {
	q := qs.join(t, v)
	if q == nil {
		return refusal("too many questions", v.Suggest)
	}
	<-q.closed
	return q.outcome
}

// join returns the open question for the target, or puts a new one if there is room.
func (qs *questions) join(t verdict.Target, v verdict.Verdict) *question {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q := qs.open[v.Suggest]; q != nil {
		return q
	}
	q := &question{id: plan.NewID(), subject: v.Suggest, target: t, closed: make(chan struct{})}
	if len(qs.open) >= maxQuestions || !qs.book.Question(q.entry(v)) {
		return nil
	}
	qs.open[q.subject] = q
	go func() { qs.close(q, qs.await(q)) }()
	return q
}

func (qs *questions) await(q *question) verdict.Verdict {
	for deadline := time.Now().Add(qs.patience); time.Now().Before(deadline); time.Sleep(answerPoll) {
		policy := qs.rules.current()
		v := policy.Connect(q.target)
		switch answer := policy.Rules.Answers[q.id]; {
		case v.Decision != record.Ask:
			return v // the rules changed, and no answer outweighs them
		case answer == plan.AnswerOnce || answer == plan.AnswerRun:
			return verdict.Verdict{Decision: record.Allow, Rule: "answered " + string(answer), WouldRefuse: v.WouldRefuse}
		case answer != "":
			return verdict.Deny("answered deny")
		}
	}
	return refusal("no answer", q.subject)
}

func (qs *questions) close(q *question, outcome verdict.Verdict) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.open[q.subject] == q {
		delete(qs.open, q.subject)
		qs.book.Question(q.entry(outcome))
		q.outcome = outcome
		close(q.closed)
	}
}

// abandon closes the open questions, so that nobody is asked about a sandbox that has ended.
func (qs *questions) abandon() {
	qs.mu.Lock()
	open := slices.Collect(maps.Values(qs.open))
	qs.mu.Unlock()
	for _, q := range open {
		qs.close(q, refusal("no answer", q.subject))
	}
}

func (q *question) entry(v verdict.Verdict) logbook.Decision {
	d := decision(kindTCP, q.target.Host(), q.target.Port, v, nil)
	d.Question = q.id
	return d
}

func refusal(reason, suggest string) verdict.Verdict {
	return verdict.Verdict{Decision: record.Deny, Rule: reason, Suggest: suggest}
}
