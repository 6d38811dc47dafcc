// Package logbook records a gateway's decisions, in its log and in the journal.
// Its use of memory and disk is bounded: decisions that do not get their own entry are counted.
package logbook

import (
	"encoding/json"
	"io"
	"strings"
	"sync"
	"time"

	"sbx/internal/host/audit"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

// Others is the host in an entry that counts decisions about many hosts.
const Others = "(other hosts)"

const (
	maxCounters = 4096
	maxText     = 256
	// The count of a repeated decision is written at growing intervals, up to maxDelay.
	// Once the log is a quarter full, the limit is maxDelayWhenLarge.
	maxDelay          = time.Minute
	maxDelayWhenLarge = 15 * time.Minute
	eighth            = record.MaxLogSize / 8
)

// Decision is a log entry whose Time, Sandbox and Count the Book fills in.
type Decision struct {
	record.Entry
	// WouldRefuse names a report-only ceiling that objects.
	WouldRefuse string `json:"would_refuse,omitempty"`
	// Objection has the rest of it, for the journal.
	Objection plan.Objection `json:"-"`
}

// Book writes one sandbox's log. It is safe for concurrent use.
type Book struct {
	sandbox string
	journal *journal

	mu       sync.Mutex
	out      io.Writer
	size     int64
	counters map[Decision]*counter
	budgets  map[class]*budget
	recent   recent
}

// counter counts identical decisions until they are due to be written.
type counter struct {
	count int
	last  time.Time
	due   time.Time
	delay time.Duration
}

// New continues a log that already has size bytes. The fields are added to each journal entry.
func New(out io.Writer, size int64, sandbox string, fields audit.Fields) *Book {
	b := &Book{
		sandbox: sandbox, journal: newJournal(fields), out: out, size: size,
		counters: map[Decision]*counter{}, budgets: map[class]*budget{},
	}
	if size > 0 {
		b.write(Decision{Entry: record.Entry{Kind: record.KindRestart}}, 0, time.Now())
	}
	return b
}

// Record writes a new decision before it returns, and counts a repeated one.
func (b *Book) Record(d Decision) {
	d.Host = truncate(d.Host)
	d.Method = truncate(d.Method)
	d.Path = truncate(d.Path)
	d.Error = truncate(d.Error)
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.recent.add(d.Entry, now)
	for b.counters[d] == nil && d.Host != Others {
		admitted := b.admit(d, now)
		if admitted {
			break
		}
		d = generalize(d)
	}
	c := b.counters[d]
	if c == nil {
		c = &counter{delay: time.Second / 2}
		b.counters[d] = c
	}
	c.count++
	c.last = now
	if !now.Before(c.due) {
		b.writeCount(d, c, now)
	}
}

// Question writes an entry that opens or closes a question, and reports whether the log had room.
func (b *Book) Question(d Decision) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.write(d, 1, time.Now())
}

// Tick writes the counts that are due. Call it about once a second.
func (b *Book) Tick() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for d, c := range b.counters {
		switch {
		case now.Before(c.due):
		case c.count > 0:
			b.writeCount(d, c, now)
		case now.Sub(c.last) > maxDelayWhenLarge:
			delete(b.counters, d)
		}
	}
}

// Flush writes every count, and waits briefly for the journal to receive them.
func (b *Book) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for d, c := range b.counters {
		if c.count > 0 {
			b.writeCount(d, c, time.Now())
		}
	}
	b.journal.drain()
}

func (b *Book) writeCount(d Decision, c *counter, now time.Time) {
	b.write(d, c.count, c.last)
	limit := maxDelay
	if b.size > 2*eighth {
		limit = maxDelayWhenLarge
	}
	c.count = 0
	c.delay = min(2*c.delay, limit)
	c.due = now.Add(c.delay)
}

// write sends an entry to the journal, and to the log if that has room for its kind.
func (b *Book) write(d Decision, count int, at time.Time) bool {
	limit := sizeLimit(d)
	d.Time = at.UTC()
	d.Sandbox = b.sandbox
	d.Count = count
	b.journal.send(d)
	line, err := json.Marshal(d)
	if err != nil || b.size+int64(len(line)) >= limit {
		return false
	}
	n, err := b.out.Write(append(line, '\n'))
	b.size += int64(n)
	return err == nil
}

// sizeLimit is the size of log up to which this kind of entry is written.
// Less important kinds stop earlier, so that they never crowd out more important ones.
func sizeLimit(d Decision) int64 {
	switch {
	case d.Request != nil:
		return 5 * eighth
	case d.Decision == record.Ask:
		return record.MaxLogSize - eighth/8
	case d.Question != "" || d.Kind == record.KindRestart:
		return record.MaxLogSize
	case d.Decision == record.Deny && d.Host == Others:
		return 7 * eighth
	case d.Decision == record.Deny && !d.Quiet:
		return 6 * eighth
	case d.Path == "":
		return 4 * eighth
	}
	return 2 * eighth
}

// truncate shortens and copies a string, so that a counter does not keep a whole request in memory.
func truncate(s string) string {
	if len(s) > maxText {
		return s[:maxText] + "..."
	}
	return strings.Clone(s)
}
