package sandbox

import (
	"testing"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
)

func TestSystemdsStopAfterASlowStartCountsAsTheTimeLimit(t *testing.T) {
	for limit, want := range map[time.Duration]string{
		0: control.ReasonStopped, time.Minute: control.ReasonRuntime, 2 * time.Hour: control.ReasonStopped,
	} {
		s := &sandbox{plan: &plan.Plan{Limits: plan.Limits{Runtime: limit}}, created: time.Now().Add(-time.Hour)}
		if got := s.stopReason(); got != want {
			t.Errorf("after an hour, with a limit of %s, the reason is %q", limit, got)
		}
	}
}
