package monitor

import (
	"os/exec"
	"testing"

	"sbx/internal/model/plan"
)

// A rebase takes the index away and back again, and both events can arrive in one batch.
func TestWhatWasDecidedOnAPassingIndexIsDecidedAgain(t *testing.T) {
	dir, places := repository(t, `echo MODE=old > .env.development; git add .; cp .git/index .git/old
		echo MODE=new > .env.development; git add .; cp .git/index .git/new`)
	p := planFor(dir, plan.Guard{})
	if _, err := Prepare(p, places, Options{}); err != nil {
		t.Fatal(err)
	}
	m := begin(t, p)
	defer m.Finish()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	file := dir + "/.env.development"
	for _, step := range []struct {
		index, event string
		hidden       bool
	}{{"old", file, true}, {"new", dir + "/.git/index", false}} {
		if err := exec.Command("mv", dir+"/.git/"+step.index, dir+"/.git/index").Run(); err != nil {
			t.Fatal(err)
		}
		m.files.examine([]change{{path: step.event, by: host}})
		m.files.checkRestaged()
		m.files.endBatch()
		if m.files.isHidden(file) != step.hidden {
			t.Errorf("with the %s index, hidden is not %t", step.index, step.hidden)
		}
	}
}
