package supervisor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
)

func TestFlagsAreBoundedAndNeverWaitForTheFirstProcess(t *testing.T) {
	r := supervise(t, &plan.Plan{})
	for i := range 5000 {
		r.supervisor.flag(fmt.Sprintf("%s/%d", strings.Repeat("d", 5000), i/2))
	}
	var told []string
	for range record.MaxFlagged {
		told = append(told, r.next().Flagged)
	}
	check(t, r.init.Send(launch.Report{Ended: &control.Exit{}}))
	if next := r.next(); next.Exit == nil {
		t.Errorf("past the limit, PID 1 is told %+v", next)
	}
	if last := told[len(told)-1]; len(last) > 256 || !strings.HasSuffix(last, "d/99") {
		t.Errorf("the last path is %q", last)
	}
	if got := r.recorded().Flagged; !slices.Equal(got, told) {
		t.Errorf("the record has %q", got)
	}
}

func TestARequestToCatchUpIsAnswered(t *testing.T) {
	r := supervise(t, &plan.Plan{})
	check(t, r.init.Send(launch.Report{CatchUp: 7}))
	if next := r.next(); next.CaughtUp != 7 {
		t.Errorf("the answer is %+v", next)
	}
}
