package supervisor

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pair(t *testing.T) (ours, theirs *wire.Conn) {
	t.Helper()
	ours, file, err := wire.Pair()
	check(t, err)
	theirs, err = wire.FromFile(file)
	check(t, err)
	t.Cleanup(func() {
		ours.Close()
		theirs.Close()
	})
	return ours, theirs
}

// running is a supervisor of a sandbox that is ready. The test plays both the backend and PID 1.
type running struct {
	t             *testing.T
	supervisor    *supervisor
	backend, init *wire.Conn
	stop          chan os.Signal
	recordPath    string
	done          chan struct{}
}

func supervise(t *testing.T, p *plan.Plan) *running {
	t.Helper()
	r := &running{t: t, stop: make(chan os.Signal), done: make(chan struct{})}
	r.recordPath = filepath.Join(t.TempDir(), "record")
	s := &supervisor{plan: p, init: &child{}}
	s.streams, _ = relayStreams(p, nil)
	r.supervisor = s
	s.backend, r.backend = pair(t)
	s.init.Conn, r.init = pair(t)
	var err error
	s.record, err = os.Create(r.recordPath)
	check(t, err)
	check(t, record.Begin(s.record, record.Record{}))
	go func() {
		defer close(r.done)
		defer s.record.Close()
		s.finish(s.run(r.stop))
	}()
	if !r.next().Run {
		t.Fatal("the first instruction does not let commands run")
	}
	return r
}

func (r *running) next() (instruction launch.Instruction) {
	r.t.Helper()
	check(r.t, r.init.Receive(&instruction))
	return instruction
}

func (r *running) recorded() (got record.Record) {
	r.t.Helper()
	data, err := os.ReadFile(r.recordPath)
	check(r.t, err)
	check(r.t, record.Parse(data, &got))
	return got
}

func (r *running) wantRecorded(status int, reason string) {
	r.t.Helper()
	got := r.recorded()
	if got.ExitStatus == nil || *got.ExitStatus != status || got.Reason != reason {
		r.t.Errorf("want status %d and reason %q in the record: %+v", status, reason, got)
	}
}

func TestTheRecordIsWrittenBeforeClientsAreToldOfTheEnd(t *testing.T) {
	r := supervise(t, &plan.Plan{})
	check(t, r.backend.Receive(new(launch.Result)))
	check(t, r.init.Send(launch.Report{Ended: &control.Exit{Status: 3, Reason: control.ReasonExit}}))
	if exit := r.next().Exit; exit == nil || exit.Status != 3 {
		t.Errorf("the clients are told %+v", exit)
	}
	r.wantRecorded(3, control.ReasonExit)
}

func TestASandboxWhoseFirstProcessDiesIsRecordedAsKilled(t *testing.T) {
	r := supervise(t, &plan.Plan{})
	r.init.Close()
	<-r.done
	r.wantRecorded(launch.StatusKilled, control.ReasonKilled)
}

func TestASignalStopsTheSandbox(t *testing.T) {
	r := supervise(t, &plan.Plan{})
	r.stop <- syscall.SIGTERM
	if !r.next().Stop {
		t.Error("PID 1 was not told to stop")
	}
}

func TestADetachedSandboxThatNobodyKnowsOfIsStopped(t *testing.T) {
	r := supervise(t, &plan.Plan{Detach: true})
	r.backend.Close()
	check(t, r.init.Send(launch.Report{Running: true}))
	if !r.next().Stop {
		t.Error("PID 1 was not told to stop")
	}
}

func TestADetachedCommandThatCannotRunIsRecordedBeforeTheStartReturns(t *testing.T) {
	r := supervise(t, &plan.Plan{Detach: true})
	check(t, r.init.Send(launch.Report{Ended: &control.Exit{Status: 127, Reason: control.ReasonFailed}}))
	check(t, r.backend.Receive(new(launch.Result)))
	r.wantRecorded(127, control.ReasonFailed)
}

func TestALateExecDoesNotKeepAStopFromEndingTheWaitForAReader(t *testing.T) {
	r := supervise(t, &plan.Plan{})
	check(t, r.init.Send(launch.Report{Ended: &control.Exit{Reason: control.ReasonExit}}))
	check(t, r.init.Send(launch.Report{Entered: &launch.Entered{Attach: true}}))
	check(t, r.init.Send(launch.Report{Ending: true}))
	<-r.supervisor.streams.hurried
}

func TestTheSandboxGetsOnlyTheCredentialsThatTheStartNames(t *testing.T) {
	start := &launch.Start{Credentials: map[string]string{"KEY": "c0"}}
	start.Sandbox.Secrets = map[string][]byte{}
	check(t, addCredentials(start, map[string][]byte{"c0": []byte("value"), "c1": []byte("other")}))
	if got := start.Sandbox.Secrets; len(got) != 1 || string(got["KEY"]) != "value" {
		t.Errorf("the secrets are %q", got)
	}
	if addCredentials(start, nil) == nil {
		t.Error("a missing credential was accepted")
	}
}
