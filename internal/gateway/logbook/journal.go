package logbook

import (
	"fmt"
	"maps"
	"strconv"
	"time"

	"sbx/internal/host/audit"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

const (
	journalQueueSize = 1024
	// drainTimeout limits how long an exiting gateway waits for journald.
	drainTimeout = 200 * time.Millisecond
)

// journal sends entries from a queue, so that a stuck journald blocks no connection.
type journal struct {
	common audit.Fields
	queue  chan func()
}

func newJournal(common audit.Fields) *journal {
	j := &journal{common: common, queue: make(chan func(), journalQueueSize)}
	go func() {
		for job := range j.queue {
			job()
		}
	}()
	return j
}

func (j *journal) send(d Decision) { j.enqueue(func() { j.log(d) }) }

// enqueue drops the job if the queue is full.
func (j *journal) enqueue(job func()) {
	select {
	case j.queue <- job:
	default:
	}
}

func (j *journal) drain() {
	done := make(chan struct{})
	j.enqueue(func() { close(done) })
	select {
	case <-done:
	case <-time.After(drainTimeout):
	}
}

func (j *journal) log(d Decision) {
	fields := audit.Fields{
		"ID": d.Sandbox, "KIND": d.Kind, "DECISION": d.Decision, "HOST": d.Host, "PORT": strconv.Itoa(int(d.Port)),
		"RULE": d.Rule, "ORIGIN": d.Origin, "METHOD": d.Method, "PATH": d.Path, "COUNT": strconv.Itoa(d.Count),
		"QUESTION": d.Question, "ERROR": d.Error, "CEILING": d.WouldRefuse,
	}
	maps.Copy(fields, j.common)
	maps.DeleteFunc(fields, func(_, value string) bool { return value == "" })
	message := fmt.Sprintf("sandbox %s: %s %s %s (%s)", d.Sandbox, d.Decision, d.Kind, d.Host, d.Rule)
	switch d.Decision {
	case record.Deny:
		audit.Log(audit.NetworkDenied, message, fields)
	case record.Allow:
		audit.Log(audit.NetworkAllowed, message, fields)
		if d.WouldRefuse != "" {
			logObjection(d, fields)
		}
	}
}

func logObjection(d Decision, fields audit.Fields) {
	o := d.Objection
	effect, what := plan.ConnectionDenied, d.Host
	if d.Method != "" && !o.ToHost {
		effect, what = plan.RequestDenied, d.Method+" "+d.Host+d.Path
	}
	audit.Objection(fields, effect, o.Ceiling, o.Rule, o.Origin, what)
}
