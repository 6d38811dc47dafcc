// Package logbook records a gateway's decisions, in its log and in the journal.
// However many a sandbox causes, it costs bounded memory and disk: what cannot be listed is counted.
package logbook

import (
	"encoding/json"
	"io"
	"strings"
	"sync"
	"time"

	"sbx/internal/host/audit"
	"sbx/internal/model/record"
)

// Others stands for the hosts of decisions that were only counted.
const Others = "(other hosts)"

const (
	maxTallies = 4096
	maxText    = 256
	// Repeats are written at growing intervals, up to these.
	longestDelay     = time.Minute
	longestWhenLarge = 15 * time.Minute
	eighth           = record.MaxLogSize / 8
)

// Decision is an entry to be, whose Time, Sandbox and Count are left empty.
type Decision struct {
	record.Entry
	// WouldRefuse names a ceiling that objects, but only reports.
	WouldRefuse string `json:"would_refuse,omitempty"`
}

// Book is safe for concurrent use.
type Book struct {
	sandbox string
	journal *journal

	mu      sync.Mutex
	out     io.Writer
	size    int64
	tallies map[Decision]*tally
	budgets map[class]*budget
}

// tally counts like decisions until they are due to be written.
type tally struct {
	count int
	last  time.Time
	due   time.Time
	delay time.Duration
}

// New continues a log that already has size bytes. The fields go with each entry in the journal.
func New(out io.Writer, size int64, sandbox string, fields audit.Fields) *Book {
	return &Book{
		sandbox: sandbox, journal: newJournal(fields), out: out, size: size,
		tallies: map[Decision]*tally{}, budgets: map[class]*budget{},
	}
}

// Record writes a new decision before it returns, and counts a repeated one.
func (b *Book) Record(d Decision) {
	d.Host, d.Method, d.Path, d.Error = clip(d.Host), clip(d.Method), clip(d.Path), clip(d.Error)
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for b.tallies[d] == nil && d.Host != Others && !b.admit(d, now) {
		d = coarser(d)
	}
	t := b.tallies[d]
	if t == nil {
		t = &tally{delay: time.Second / 2}
		b.tallies[d] = t
	}
	t.count++
	t.last = now
	if !now.Before(t.due) {
		b.settle(d, t, now)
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
	for d, t := range b.tallies {
		switch {
		case now.Before(t.due):
		case t.count > 0:
			b.settle(d, t, now)
		case now.Sub(t.last) > longestWhenLarge:
			delete(b.tallies, d)
		}
	}
}

// Flush writes every count, and gives the journal a moment to take them.
func (b *Book) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for d, t := range b.tallies {
		if t.count > 0 {
			b.settle(d, t, time.Now())
		}
	}
	b.journal.drain()
}

func (b *Book) settle(d Decision, t *tally, now time.Time) {
	b.write(d, t.count, t.last)
	longest := longestDelay
	if b.size > 2*eighth {
		longest = longestWhenLarge
	}
	t.count, t.delay = 0, min(2*t.delay, longest)
	t.due = now.Add(t.delay)
}

// write sends an entry to the journal, and to the log if that has room for its kind.
func (b *Book) write(d Decision, count int, at time.Time) bool {
	limit := room(d)
	d.Time, d.Sandbox, d.Count = at.UTC(), b.sandbox, count
	b.journal.send(d)
	line, err := json.Marshal(d)
	if err != nil || b.size+int64(len(line)) >= limit {
		return false
	}
	n, err := b.out.Write(append(line, '\n'))
	b.size += int64(n)
	return err == nil
}

// room is how full the log may be for this kind of entry, so that the lesser kinds never crowd out the greater.
func room(d Decision) int64 {
	switch {
	case d.Decision == record.Ask:
		return record.MaxLogSize - eighth/8
	case d.Question != "":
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

// clip copies, so that a tally does not keep a whole request alive.
func clip(s string) string {
	if len(s) > maxText {
		return s[:maxText] + "..."
	}
	return strings.Clone(s)
}
