package watch

import (
	"cmp"
	"slices"
	"time"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
)

const maxHosts = 200

// history is what has been read of one sandbox. record.MaxLogSize bounds it.
type history struct {
	offset int64
	// whole says that the sandbox has ended, and its log was read since.
	whole bool
	// asked holds the open questions.
	asked  []record.Entry
	hosts  []*hostHistory
	byName map[string]*hostHistory

	cpu       []float64
	cpuUsec   uint64
	sampledAt time.Time
}

type hostHistory struct {
	Host
	decisions []decision
	last      time.Time
}

type decision struct {
	at              time.Time
	allowed, denied int
}

func newHistory() *history { return &history{byName: map[string]*hostHistory{}} }

// read takes in the log from offset on.
func (h *history) read(log []byte, now time.Time) {
	entries, used := record.ParseLog(log)
	h.offset += int64(used)
	h.asked = record.OpenQuestions(append(h.asked, entries...), now)
	for _, entry := range entries {
		// Neither an answer nor a lookup that succeeds is a connection, which has an entry of its own.
		if entry.Question == "" && (entry.Decision == record.Deny || (entry.Decision == record.Allow && entry.Kind != "dns")) {
			h.host(entry.Host).add(entry)
		}
	}
}

func (h *history) host(name string) *hostHistory {
	if h.byName[name] == nil {
		h.byName[name] = &hostHistory{Host: Host{Name: text.Line(name), Ports: []int{}}}
		h.hosts = append(h.hosts, h.byName[name])
	}
	return h.byName[name]
}

func (h *hostHistory) add(entry record.Entry) {
	d := decision{at: entry.Time}
	if entry.Decision == record.Deny {
		d.denied, h.Suggest = max(entry.Count, 1), entry.Suggest
	} else {
		d.allowed = max(entry.Count, 1)
		if rule, err := hostrule.Parse(h.Suggest); err == nil && rule.AllowsPort(entry.Port) {
			h.Suggest = ""
		}
	}
	if port := int(entry.Port); port != 0 && len(h.Ports) < 8 && !slices.Contains(h.Ports, port) {
		h.Ports = append(h.Ports, port)
	}
	h.Allowed, h.Denied = h.Allowed+d.allowed, h.Denied+d.denied
	h.Rule, h.Quiet, h.last = text.Line(entry.Rule), entry.Quiet, entry.Time
	h.decisions = append(h.decisions, d)
}

// sample notes the CPU time that was used since the last call.
func (h *history) sample(usec uint64, now time.Time) {
	passed := now.Sub(h.sampledAt)
	if passed < Interval/2 {
		return
	}
	if !h.sampledAt.IsZero() {
		// The total falls where it is summed over processes, and one of them ends.
		used := usec - min(usec, h.cpuUsec)
		h.cpu = append(h.cpu[max(0, len(h.cpu)-Slots+1):], float64(used*1000/uint64(passed.Microseconds()))/10)
	}
	h.cpuUsec, h.sampledAt = usec, now
}

// fill sets the sandbox's counts, and its timeline from its start to the given end.
func (h *history) fill(s *Sandbox, end time.Time) {
	step := stepFor(end.Sub(s.From))
	s.Step, s.Now = int(step.Seconds()), slot(end.Sub(s.From), step)
	s.CPU, s.Hosts = append([]float64{}, h.cpu...), []Host{}
	shown := h.latestHosts()
	s.MoreHosts = len(h.hosts) - len(shown)
	for _, host := range h.hosts {
		if s.Allowed += host.Allowed; !host.Quiet {
			s.Denied += host.Denied
		}
		if shown[host] {
			row := host.Host
			row.Suggest, row.Marks = text.Line(row.Suggest), host.marks(s.From, step)
			s.Hosts = append(s.Hosts, row)
		}
	}
}

func (h *history) latestHosts() map[*hostHistory]bool {
	latest := slices.SortedStableFunc(slices.Values(h.hosts), func(a, b *hostHistory) int { return b.last.Compare(a.last) })
	shown := map[*hostHistory]bool{}
	for _, host := range latest[:min(len(latest), maxHosts)] {
		shown[host] = true
	}
	return shown
}

func (h *hostHistory) marks(from time.Time, step time.Duration) []Mark {
	var all [Slots]Mark
	for _, d := range h.decisions {
		i := slot(d.at.Sub(from), step)
		all[i] = Mark{Slot: i, Allowed: all[i].Allowed + d.allowed, Denied: all[i].Denied + d.denied}
	}
	return slices.Clone(slices.DeleteFunc(all[:], func(m Mark) bool { return m.Allowed+m.Denied == 0 }))
}

func slot(since, step time.Duration) int { return min(max(int(since/step), 0), Slots-1) }

// stepFor returns the shortest round length of a slot with which the span fits.
func stepFor(span time.Duration) time.Duration {
	for _, seconds := range []int{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800} {
		if step := time.Duration(seconds) * time.Second; span < step*Slots {
			return step
		}
	}
	return (span / Slots).Truncate(time.Hour) + time.Hour
}

// wanted is what would have to be allowed to let a question's connection through.
func wanted(question record.Entry) string { return cmp.Or(question.Suggest, question.Host) }

// lifted stops suggesting a host that the user has allowed.
func (h *history) lifted(suggest string) {
	for _, host := range h.hosts {
		if host.Suggest == suggest {
			host.Suggest = ""
		}
	}
}
