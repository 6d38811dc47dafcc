package main

import (
	"encoding/json"
	"strings"
	"testing"
)

// Each case's events are "ACTION [TEST [OUTPUT]]", in one package.
func TestReport(t *testing.T) {
	for name, c := range map[string]struct{ events, want string }{
		"a parent is not counted beside its subtests": {
			"run A;pass A/x;pass A/y/z;pass A;pass", "2 passed, 0 failed, 0 skipped",
		},
		"a skip is not a pass": {
			"run A;output A/x no gdb;skip A/x;pass A;pass", "SKIP p A/x: no gdb\n0 passed, 0 failed, 1 skipped",
		},
		"a failure counts once": {
			"run A;output A/x broken;fail A/x;fail A;fail", "FAIL p A/x\nbroken\n\n0 passed, 1 failed, 0 skipped",
		},
		"a parent can fail alone":  {"run A;pass A/x;fail A;fail", "FAIL p A\n\n1 passed, 1 failed, 0 skipped"},
		"a package can fail alone": {"pass A;fail", "FAIL p\n\n1 passed, 1 failed, 0 skipped"},
		"a run was interrupted":    {"pass A;run B", "FAIL p B\n\n1 passed, 1 failed, 0 skipped"},
		"a package has no tests":   {"skip", "0 passed, 0 failed, 0 skipped"},
	} {
		var events []byte
		for line := range strings.SplitSeq(c.events, ";") {
			f := append(strings.SplitN(line, " ", 3), "", "")
			encoded, _ := json.Marshal(event{Package: "p", Action: f[0], Test: f[1], Output: f[2] + "\n"})
			events = append(append(events, encoded...), '\n')
		}
		var all tally
		all.add("file", events)
		if got := all.report(); got != c.want+"\n" {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestAFileWithoutEventsHasFailed(t *testing.T) {
	var all tally
	all.add("lint", []byte("an error\n"))
	if got, want := all.report(), "FAIL lint\nan error\n\n0 passed, 1 failed, 0 skipped\n"; got != want {
		t.Errorf("got\n%s", got)
	}
}
