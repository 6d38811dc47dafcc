package watch

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/internal/backend"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

var start = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func after(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// stage is a backend with one sandbox, whose log and clock the test writes.
type stage struct {
	backend.Backend
	record  record.Record
	log     []byte
	broken  error
	answers []string
}

func newStage(t *testing.T) (*stage, *Board) {
	s := &stage{record: record.Record{ID: "0123456789ab", Project: "demo", State: record.Running, Started: start}}
	return s, NewBoard(paths.User{State: t.TempDir()}, s)
}

func (s *stage) Name() string                               { return "stage" }
func (s *stage) List(bool) ([]record.Record, error)         { return []record.Record{s.record}, s.broken }
func (s *stage) Log(_ string, offset int64) ([]byte, error) { return s.log[offset:], nil }

func (s *stage) Answer(_, question string, answer plan.Answer) error {
	s.answers = append(s.answers, question+" "+string(answer))
	return nil
}

func (s *stage) write(entries ...record.Entry) {
	for _, entry := range entries {
		line, _ := json.Marshal(entry)
		s.log = append(append(s.log, line...), '\n')
	}
}

func TestEachEntryCountsOnceAlsoIfItArrivesInPieces(t *testing.T) {
	s, board := newStage(t)
	s.write(
		record.Entry{Time: after(1), Kind: "dns", Decision: record.Allow, Host: "a.example"},
		record.Entry{Time: after(1), Kind: "dns", Decision: record.Deny, Host: "a.example", Count: 3, Suggest: "a.example"},
		record.Entry{Time: after(101), Kind: "tcp", Decision: record.Allow, Host: "a.example", Port: 443, Question: "q"},
		record.Entry{Time: after(101), Kind: "tls", Decision: record.Allow, Host: "a.example", Port: 443, Rule: "allow"},
	)
	whole := s.log
	for i := range whole {
		s.log = whole[:i+1]
		board.Look(after(110))
	}
	want := []Host{{Name: "a.example", Ports: []int{443}, Allowed: 1, Denied: 3, Rule: "allow", Marks: []Mark{{0, 0, 3}, {50, 1, 0}}}}
	if got := board.Look(after(110)).Sandboxes[0]; !reflect.DeepEqual(got.Hosts, want) || got.Step != 2 || got.Now != 55 {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyOpenQuestionsAreAnswered(t *testing.T) {
	s, board := newStage(t)
	for i, id := range []string{"old", "closed", "open"} {
		s.write(record.Entry{Time: after(20 * i), Decision: record.Ask, Question: id, Host: id + ".example", Suggest: id + ".example:22"})
	}
	board.Look(after(45))
	s.write(record.Entry{Time: after(50), Decision: record.Deny, Question: "closed", Host: "closed.example"})
	want := []Question{{ID: "open", Sandbox: s.record.ID, Project: "demo", Host: "open.example:22", Left: 39}}
	if got := board.Look(after(61)).Questions; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	for _, id := range []string{"old", "closed", "never"} {
		if _, err := board.Answer(s.record.ID, id, Once); !fail.Is(err, fail.NotFound) {
			t.Errorf("%s: %v", id, err)
		}
	}
	if _, err := board.Answer(s.record.ID, "open", "maybe"); err == nil {
		t.Error("took an unknown answer")
	}
	if _, err := board.Answer(s.record.ID, "open", Once); err != nil || !slices.Equal(s.answers, []string{"open once"}) {
		t.Errorf("%v, %v", err, s.answers)
	}
}

func TestCPUIsTheShareOfOneCore(t *testing.T) {
	s, board := newStage(t)
	for i, usec := range []uint64{9e6, 10e6, 14e6, 1e6} {
		s.record.CPUUsec = usec
		board.Look(after(2 * i))
	}
	if got := board.Look(after(6)).Sandboxes[0].CPU; !slices.Equal(got, []float64{50, 200, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestAFloodOfHostsKeepsTheLatest(t *testing.T) {
	s, board := newStage(t)
	for i := range maxHosts + 5 {
		s.write(record.Entry{Time: after(i), Decision: record.Deny, Host: fmt.Sprintf("h%d.example", i)})
	}
	if got := board.Look(after(1e6)).Sandboxes[0]; got.MoreHosts != 5 || got.Hosts[0].Name != "h5.example" || got.Denied != maxHosts+5 {
		t.Errorf("%d more, first %s, %d denied", got.MoreHosts, got.Hosts[0].Name, got.Denied)
	}
}

func TestNoTextActsOnATerminal(t *testing.T) {
	const hostile = "\x1b]0;x\a\u202e"
	s, board := newStage(t)
	s.record.Project, s.record.Dir, s.record.Command = hostile, hostile, hostile
	s.write(record.Entry{Time: start, Decision: record.Deny, Host: hostile, Rule: hostile, Suggest: hostile},
		record.Entry{Time: start, Decision: record.Ask, Host: hostile, Question: "q"})
	board.Look(start)
	s.broken = errors.New(hostile)
	view := board.Look(after(1))
	if shown := fmt.Sprint(view); strings.ContainsAny(shown, "\x1b\a\u202e") || len(view.Problems) != 1 || len(view.Questions) != 1 {
		t.Errorf("%q", shown)
	}
}
