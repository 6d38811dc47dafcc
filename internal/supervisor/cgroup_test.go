package supervisor

import (
	"os"
	"path/filepath"
	"testing"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
)

func cgroupWith(t *testing.T, file, content string) cgroup {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, file), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return cgroup(dir)
}

func TestALimitThatTheKernelDoesNotEnforceStopsTheStart(t *testing.T) {
	for _, c := range []struct {
		limits        plan.Limits
		file, content string
		enforced      bool
	}{
		{plan.Limits{}, "memory.max", "max\n", true},
		{plan.Limits{Memory: 1000}, "memory.max", "1000\n", true},
		{plan.Limits{Memory: 1000}, "memory.max", "2000\n", false},
		{plan.Limits{Memory: 1000}, "memory.max", "max\n", false},
		{plan.Limits{Tasks: 10}, "memory.max", "10\n", false},
		{plan.Limits{CPUs: 1.5}, "cpu.max", "150000 100000\n", true},
		{plan.Limits{CPUs: 1}, "cpu.max", "150000 100000\n", false},
		{plan.Limits{CPUs: 1}, "cpu.max", "max 100000\n", false},
	} {
		err := cgroupWith(t, c.file, c.content).checkLimits(c.limits)
		if (err == nil) != c.enforced || (err != nil && fail.From(err).Code != fail.NoCgroupController) {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}

func TestAKillForMemoryIsTheReasonOrANote(t *testing.T) {
	for _, c := range []struct {
		kills        string
		status       int
		reason, want string
		notes        int
	}{
		{"0", 137, control.ReasonExit, control.ReasonExit, 0},
		{"1", 137, control.ReasonExit, control.ReasonMemory, 0},
		{"1", 137, control.ReasonKilled, control.ReasonMemory, 0},
		{"1", 137, control.ReasonStopped, control.ReasonStopped, 1},
		{"2", 0, control.ReasonExit, control.ReasonExit, 1},
	} {
		exit := &control.Exit{Status: c.status, Reason: c.reason}
		group := cgroupWith(t, "memory.events", "oom 9\noom_kill "+c.kills+"\n")
		group.explainMemory(exit, plan.Limits{Memory: 1 << 20})
		if exit.Reason != c.want || len(exit.Notes) != c.notes {
			t.Errorf("%+v gives %+v", c, exit)
		}
	}
}

func TestATrialSeesWhatALimitWouldDo(t *testing.T) {
	for _, c := range []struct {
		limits        plan.Limits
		file, content string
		want          plan.Effect
	}{
		{plan.Limits{Memory: 1000}, "memory.stat", "anon 600\nfile 9000\nshmem 400\n", ""},
		{plan.Limits{Memory: 1000}, "memory.stat", "anon 600\nfile 9000\nshmem 401\n", plan.ProcessKilled},
		{plan.Limits{Tasks: 10}, "pids.current", "10\n", ""},
		{plan.Limits{Tasks: 10}, "pids.current", "11\n", plan.ForkDenied},
		{plan.Limits{Memory: 1000}, "pids.current", "11\n", ""},
	} {
		if got := cgroupWith(t, c.file, c.content).excess(c.limits); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
