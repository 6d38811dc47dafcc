package verify

import (
	"testing"

	"sbx/internal/cli/probe"
)

func TestOnlyTheNamedErrnoWithAControlPasses(t *testing.T) {
	for _, c := range []struct {
		got, breach, control string
		want                 Result
	}{
		{"ENOENT", "", "", Pass},
		{"EACCES", "", "", Fail},
		{"", "", "", Fail},
		{"ENOENT", "the host saw it", "", Fail},
		{"ENOENT", "", "EACCES", Skip},
		{"EACCES", "", "EACCES", Skip},
		{"", "", "EACCES", Fail},
		{"ENOENT", "the host saw it", "EACCES", Fail},
	} {
		e := evidence{want: "ENOENT", got: probe.Outcome{Error: c.got}, breach: c.breach, origin: "p.hcl:3"}
		check := e.controlled(probe.Outcome{Error: c.control}, true, "works").judge()
		if check.Result != c.want || (check.Origin != "") != (c.want == Fail) {
			t.Errorf("%+v gives %+v", c, check)
		}
	}
}

func TestASkipIsCountedApart(t *testing.T) {
	var report Report
	for _, result := range []Result{Pass, Skip} {
		report.add(Check{Result: result})
	}
	if !report.OK || report.Passed != 1 || report.Skipped != 1 {
		t.Errorf("%+v", report)
	}
	report.add(Check{Result: Fail})
	if report.add(Check{Result: Pass}); report.OK {
		t.Errorf("a later pass hides a failure: %+v", report)
	}
}
