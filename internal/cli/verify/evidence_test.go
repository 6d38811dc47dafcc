package verify

import (
	"syscall"
	"testing"

	"sbx/internal/cli/probe"
)

func TestOnlyTheNamedErrnoWithAControlPasses(t *testing.T) {
	for _, c := range []struct {
		got     syscall.Errno
		breach  string
		control syscall.Errno
		want    Result
	}{
		{syscall.ENOENT, "", 0, Pass},
		{syscall.EACCES, "", 0, Fail},
		{0, "", 0, Fail},
		{syscall.ENOENT, "the host saw it", 0, Fail},
		{syscall.ENOENT, "", syscall.EACCES, Skip},
		{syscall.EACCES, "", syscall.EACCES, Skip},
		{0, "", syscall.EACCES, Fail},
		{syscall.ENOENT, "the host saw it", syscall.EACCES, Fail},
	} {
		e := evidence{want: syscall.ENOENT, got: probe.Outcome{Errno: c.got}, breach: c.breach, origin: "p.hcl:3"}
		check := e.withControl(probe.Outcome{Errno: c.control}, true, "works").result()
		if check.Result != c.want || (check.Origin != "") != (c.want == Fail) {
			t.Errorf("%+v gives %+v", c, check)
		}
	}
}

func TestAFailureWithoutAnErrnoIsNotASuccess(t *testing.T) {
	e := evidence{success: "not found", got: probe.Outcome{Message: "broken"}, control: "works"}
	if check := e.result(); check.Result != Fail || check.Expected != "not found" || check.Observed != "broken" {
		t.Errorf("%+v", check)
	}
}

func TestSkipsAreCountedSeparately(t *testing.T) {
	var report Report
	for _, result := range []Result{Pass, Skip} {
		report.add(Check{Result: result})
	}
	if !report.OK || report.Passed != 1 || report.Skipped != 1 {
		t.Errorf("%+v", report)
	}
	report.add(Check{Result: Fail})
	report.add(Check{Result: Pass})
	if report.OK {
		t.Errorf("a later pass hides a failure: %+v", report)
	}
}
