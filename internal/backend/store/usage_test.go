package store

import (
	"testing"
	"time"
)

func TestAStuckScanOfProcessesHoldsUpNobody(t *testing.T) {
	release := make(chan struct{})
	entered := make(chan struct{}, 8)
	s := scanner{make(chan struct{}, 1), func() processTable {
		entered <- struct{}{}
		<-release
		return readProcesses()
	}}
	for len(entered) == 0 {
		s.scan(time.Millisecond)
	}
	if table := s.scan(10 * time.Millisecond); len(table.byPID) != 0 || len(entered) != 1 {
		t.Errorf("%d scans are stuck, and one found %d processes", len(entered), len(table.byPID))
	}
	close(release)
	if table := s.scan(time.Minute); len(table.byPID) == 0 {
		t.Error("the control found no process")
	}
}
