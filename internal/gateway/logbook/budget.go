package logbook

import (
	"time"

	"sbx/internal/model/record"
)

// Each class of decision may add a burst of new entries at once, and then one per refillInterval.
const (
	burst          = 250
	refillInterval = 2 * time.Second
)

// class groups the decisions that share a budget, so that a flood of one class does not silence the others.
type class struct {
	denied, quiet, request bool
}

// budget is a token bucket, represented by the time at which it will be full again.
type budget struct{ full time.Time }

func (b *budget) take(now time.Time) bool {
	if b.full.Before(now) {
		b.full = now
	}
	if b.full.Sub(now) > (burst-1)*refillInterval {
		return false
	}
	b.full = b.full.Add(refillInterval)
	return true
}

// admit reports whether a new decision may have its own entry.
func (b *Book) admit(d Decision, now time.Time) bool {
	const maxLineSize = 16 << 10
	if len(b.counters) >= maxCounters || (b.size+maxLineSize > sizeLimit(d) && d.Decision == record.Deny) {
		return false
	}
	c := class{denied: d.Decision == record.Deny, quiet: d.Quiet, request: d.Path != ""}
	if b.budgets[c] == nil {
		b.budgets[c] = &budget{}
	}
	return b.budgets[c].take(now)
}

// generalize removes the method and path from a decision or, if it has none, everything but its outcome.
func generalize(d Decision) Decision {
	if d.Path != "" {
		d.Method = ""
		d.Path = ""
		return d
	}
	entry := record.Entry{Kind: d.Kind, Decision: d.Decision, Host: Others, Rule: "too many to list", Quiet: d.Quiet}
	return Decision{Entry: entry}
}
