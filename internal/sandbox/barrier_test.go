package sandbox

import (
	"testing"

	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

func TestWorkWaitsForTheAnswerToItsOwnRequestAndRunsOnce(t *testing.T) {
	ours, file, err := wire.Pair()
	if err != nil {
		t.Fatal(err)
	}
	supervisor, err := wire.FromFile(file)
	if err != nil {
		t.Fatal(err)
	}
	s := newSandbox(ours)
	var runs [2]int
	var requests [2]launch.Report
	for i := range runs {
		s.afterCatchUp(func() { runs[i]++ })
		if err := supervisor.Receive(&requests[i]); err != nil {
			t.Fatal(err)
		}
	}
	s.release(requests[1].CatchUp)
	s.release(requests[1].CatchUp) // as its timeout does
	if runs != [2]int{0, 1} {
		t.Errorf("the work ran %v times", runs)
	}
}
