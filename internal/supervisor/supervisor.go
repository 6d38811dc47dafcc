package supervisor

import (
	"os"
	"sync"

	"sbx/internal/host/audit"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/internal/sandbox"
	"sbx/internal/workspace/guard"
)

// keeper follows one sandbox from its start to its record.
type keeper struct {
	launch.Start
	launch.Handover
	// inUnit is false on the rootless backend.
	inUnit  bool
	backend *wire.Conn
	record  *os.File
	inside  *child
	cgroup  cgroup
	gateway gateway
	guard   *guard.Guard

	announced bool
	running   chan struct{}
	ready     chan *fail.Error
	ended     chan *control.Exit
	mounted   chan *fail.Error
	// mounting lets one request for a mount wait for its answer at a time.
	mounting sync.Mutex
}

func keep(backend *wire.Conn, inUnit bool) error {
	k := &keeper{
		inUnit: inUnit, cgroup: ownCgroup(), backend: backend, running: make(chan struct{}, 1),
		ready: make(chan *fail.Error, 2), ended: make(chan *control.Exit, 2), mounted: make(chan *fail.Error, 1),
	}
	stop := make(chan os.Signal, 1)
	defer k.gateway.stop()
	if err := k.start(stop); err != nil {
		k.removeDir()
		k.removeSocket()
		if k.inside != nil {
			k.inside.conn.Close()
			k.inside.wait()
		}
		return backend.Send(launch.Report{Failure: fail.From(err)})
	}
	if k.Plan.Limits.Tasks > 0 {
		sandbox.ReserveThreads()
	}
	k.guard.Watch()
	_ = k.inside.conn.Send(launch.Order{Go: true})
	if !k.Plan.Detach {
		k.announce()
	}
	for {
		select {
		case <-k.running:
			k.announce()
		case <-stop:
			_ = k.inside.conn.Send(launch.Order{Stop: true})
		case exit := <-k.ended:
			k.finish(exit)
			return nil
		}
	}
}

// announce tells the backend, once, that the start is over. For a detached
// sandbox that is when its command runs, or its record says why not.
func (k *keeper) announce() {
	if k.announced {
		return
	}
	k.announced = true
	if k.backend.Send(launch.Report{Ready: true}) != nil {
		_ = k.inside.conn.Send(launch.Order{Stop: true}) // nobody will learn that it started
	}
	if k.Rootless != nil {
		audit.Start(k.Rootless.Audit) // not by sbxctl, whose whole command line journald would add
	}
}

func (k *keeper) listen() {
	for {
		var report launch.Report
		if k.inside.conn.Receive(&report) != nil {
			k.inside.wait() // only then is every process inside gone
			k.ready <- fail.New(fail.Failed, "the sandbox's first process died").WithHint("run `sbxctl doctor`")
			k.ended <- &control.Exit{Status: launch.StatusKilled, Reason: control.ReasonKilled}
			close(k.mounted)
			return
		}
		switch {
		case report.Running:
			k.running <- struct{}{}
		case report.Mounted:
			k.mounted <- report.Failure
		case report.Ready || report.Failure != nil:
			k.ready <- report.Failure
		case report.WantGateway && k.Rootless != nil:
			go k.gateway.supervise(k.Rootless)
		case report.WantGateway:
			_ = k.backend.Send(report) // if sbxd is gone, the next one starts the gateway
		case report.Ended != nil:
			k.ended <- report.Ended
		}
	}
}

func (k *keeper) remount(m plan.Mount) error {
	k.mounting.Lock()
	defer k.mounting.Unlock()
	if err := k.inside.conn.Send(launch.Order{Mount: &m}); err != nil {
		return err
	}
	if failure := <-k.mounted; failure != nil {
		return failure
	}
	return nil
}

// finish writes the record before any client hears of the end.
func (k *keeper) finish(exit *control.Exit) {
	var removing sync.WaitGroup
	removing.Go(k.removeDir) // which may wait for the disk
	exit.Notes = append(exit.Notes, k.guard.Finish()...)
	k.cgroup.explain(exit, k.Plan.Limits)
	if err := record.AppendEnd(k.record, exit.Status, exit.Reason); err != nil {
		exit.Notes = append(exit.Notes, err.Error())
	}
	removing.Wait()
	k.removeSocket()
	k.announce()
	_ = k.inside.conn.Send(launch.Order{Ended: exit})
	_ = k.backend.Send(launch.Report{Ended: exit})
	if k.Rootless != nil {
		audit.Stop(k.Rootless.Audit, exit.Status, exit.Reason)
	}
	k.inside.wait()
}

func (k *keeper) removeDir() {
	if k.Rootless != nil {
		_ = os.RemoveAll(k.Rootless.RunDir)
	}
}

// removeSocket comes last, since a sandbox is listed for as long as its socket is there.
func (k *keeper) removeSocket() {
	if k.Rootless != nil {
		_ = os.Remove(k.Rootless.Socket)
	}
}
