package logbook

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sbx/internal/model/record"
)

// newBook has a journal that accepts nothing, as if journald were stuck.
func newBook(size int64) (*Book, *bytes.Buffer) {
	var log bytes.Buffer
	book := &Book{
		journal: &journal{}, out: &log, size: size,
		counters: map[Decision]*counter{}, budgets: map[class]*budget{},
	}
	return book, &log
}

func decided(decision, host, path string) Decision {
	return Decision{Entry: record.Entry{Kind: "http", Decision: decision, Host: host, Path: path}}
}

func totals(log *bytes.Buffer) (byHost map[string]int, all, lines int) {
	entries, _ := record.ParseLog(log.Bytes())
	byHost = map[string]int{}
	for _, entry := range entries {
		byHost[entry.Host] += entry.Count
		all += entry.Count
	}
	return byHost, all, len(entries)
}

func TestFirstDecisionIsWrittenAtOnceAndRepeatsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		book, log := newBook(0)
		for range 1000 {
			book.Record(decided(record.Deny, "a.test", ""))
		}
		if _, all, lines := totals(log); all != 1 || lines != 1 {
			t.Errorf("at first %d decisions in %d lines", all, lines)
		}
		time.Sleep(time.Second)
		book.Tick()
		if _, all, lines := totals(log); all != 1000 || lines != 2 {
			t.Errorf("then %d decisions in %d lines", all, lines)
		}
	})
}

func TestFloodOfNamesIsCountedAndSilencesNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		book, log := newBook(0)
		for i := range 50000 {
			book.Record(decided(record.Deny, fmt.Sprint(i, ".test"), ""))
			book.Record(decided(record.Allow, "registry.test", fmt.Sprint("/", i)))
		}
		book.Record(decided(record.Allow, "new.test", ""))
		time.Sleep(refillInterval)
		book.Record(decided(record.Deny, "later.test", ""))
		book.Flush()
		hosts, all, lines := totals(log)
		listed := hosts["new.test"] + hosts["later.test"]
		if all != 100002 || lines > 3*burst || hosts["registry.test"] != 50000 || listed != 2 {
			t.Errorf("%d decisions in %d lines, of which %d for the registry", all, lines, hosts["registry.test"])
		}
	})
}

func TestDaysOfFloodStayWithinTheLimitAndLeaveRoomForQuestions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const earlier = 1 << 20 // from before a restart
		book, log := newBook(earlier)
		for i := range 30000 {
			book.Record(decided(record.Deny, fmt.Sprint(i, strings.Repeat("\x00", 999)), ""))
			book.Record(decided(record.Allow, "a.test", fmt.Sprint("/", i)))
			time.Sleep(10 * time.Second)
			if i%100 == 0 {
				book.Tick()
			}
		}
		logged := book.Question(decided(record.Ask, "b.test", ""))
		if !logged || len(book.counters) > maxCounters {
			t.Errorf("no room for a question, or %d counters", len(book.counters))
		}
		for book.Question(decided(record.Ask, "b.test", "")) {
		}
		if size := earlier + log.Len(); size > record.MaxLogSize {
			t.Errorf("the log has %d bytes", size)
		}
	})
}
