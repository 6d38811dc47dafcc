package logbook

import (
	"time"

	"sbx/internal/model/record"
)

// Each class of decision may bring burst new entries at once, and then one for each refill.
const (
	burst  = 250
	refill = 2 * time.Second
)

// class keeps a flood of one sort from silencing the others.
type class struct {
	denied, quiet, request bool
}

// budget is a token bucket, kept as the time at which it will be full again.
type budget struct{ full time.Time }

func (b *budget) take(now time.Time) bool {
	if b.full.Before(now) {
		b.full = now
	}
	if b.full.Sub(now) > (burst-1)*refill {
		return false
	}
	b.full = b.full.Add(refill)
	return true
}

// admit reports whether a new decision may have an entry of its own.
func (b *Book) admit(d Decision, now time.Time) bool {
	const longestLine = 16 << 10
	if len(b.tallies) >= maxTallies || (b.size+longestLine > room(d) && d.Decision == record.Deny) {
		return false
	}
	c := class{denied: d.Decision == record.Deny, quiet: d.Quiet, request: d.Path != ""}
	if b.budgets[c] == nil {
		b.budgets[c] = &budget{}
	}
	return b.budgets[c].take(now)
}

// coarser drops the request from a decision, or else all but its outcome.
func coarser(d Decision) Decision {
	if d.Path != "" {
		d.Method, d.Path = "", ""
		return d
	}
	return Decision{Entry: record.Entry{Kind: d.Kind, Decision: d.Decision, Host: Others, Rule: "too many to list", Quiet: d.Quiet}}
}
