package daemon

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"sbx/internal/backend/store"
	"sbx/internal/host/audit"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/proto/launch"
	"sbx/policies"
	"sbx/unitgen"
)

// sandboxes tracks the sandboxes that are starting or running.
type sandboxes struct {
	store    store.Store
	programs string
	systemd  systemd
	vault    *vault
	managed  managedSecrets
	signals  *signaller
	// reloaded is the policy that the last reload read, if there was one.
	reloaded atomic.Pointer[policies.Admin]
	// reloading is held during a reload, which nothing but another reload waits for.
	reloading sync.Mutex

	// mutex is never held while waiting for the name service, the bus or a lock.
	mutex   sync.Mutex
	running map[string]*sandbox
}

type sandbox struct {
	// record is as it was at the start.
	record   record.Record
	released chan struct{}
	// reloadedBefore is the value of sandboxes.reloaded from before the start read the policy.
	reloadedBefore *policies.Admin

	// sandboxes.mutex guards the rest.

	// joined says that reloads must update this sandbox.
	joined bool
	// files holds what each of its files counts against runBudget, by path.
	files map[string]int64
}

// reserve claims the id, which the client chose, and a place under the user's limit.
func (all *sandboxes) reserve(s *sandbox) error {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	_, err := all.store.Get(all.store.Users(), s.record.ID)
	if all.running[s.record.ID] != nil || !fail.Is(err, fail.NotFound) {
		return fail.New(fail.Failed, "the id %s is taken", s.record.ID).WithHint("start again")
	}
	count := 0
	for _, other := range all.running {
		if other.record.UID == s.record.UID {
			count++
		}
	}
	if count >= store.MaxRunning {
		return store.TooMany()
	}
	s.released = make(chan struct{})
	s.files = map[string]int64{}
	all.running[s.record.ID] = s
	return nil
}

func (all *sandboxes) release(s *sandbox) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	delete(all.running, s.record.ID)
	close(s.released)
}

// follow waits for the sandbox to end, and then cleans up after it.
func (all *sandboxes) follow(s *sandbox) {
	defer all.release(s)
	go all.relayQuestions(s)
	all.store.AwaitSupervisor(s.record.UID, s.record.ID)
	// After a short command, systemd may still be starting the gateway from the files in the run folder.
	if _, err := os.Stat(all.initialPath(s.record.ID)); err == nil {
		all.systemd.awaitGone(unitgen.GatewayName(s.record.ID))
		all.systemd.recheck(unitgen.SliceName(s.record.UID, s.record.ProjectKey))
	}
	all.store.Remove(s.record.ID)
	all.conclude(s.record) // last, or the next sbxd could find the folder and announce the end again
}

// conclude completes the record, and announces the end.
func (all *sandboxes) conclude(r record.Record) {
	if closed, err := all.store.Close(r.UID, r.ID); err == nil {
		r = closed
	}
	status := launch.StatusKilled
	if r.ExitStatus != nil {
		status = *r.ExitStatus
	}
	audit.Stop(store.Fields(r), status, r.Reason)
	details := toFields(map[string]any{"reason": r.Reason, "project": r.Project})
	all.signals.emit(r.UID, "Exited", r.ID, int32(status), details)
	all.store.Prune(r.UID, time.Now())
}

// adopt takes over the sandboxes of an earlier sbxd, and removes the files of starts that it did not finish.
func (all *sandboxes) adopt() error {
	ids, err := all.store.RunIDs()
	for _, id := range ids {
		r, err := all.store.Get(all.store.Users(), id)
		switch {
		case err != nil:
			all.store.Remove(id)
		case r.State != record.Running && r.PID == 0 && r.Problem == "":
			all.store.Abandon(r.UID, id)
		default:
			s := &sandbox{record: r, released: make(chan struct{}), joined: true, files: all.existingFiles(id)}
			all.mutex.Lock()
			all.running[id] = s
			all.mutex.Unlock()
			go all.follow(s)
		}
	}
	return err
}

func (all *sandboxes) prune() {
	for _, uid := range all.store.Users() {
		all.store.Prune(uid, time.Now())
	}
}

func (all *sandboxes) stop(r record.Record) error {
	all.mutex.Lock()
	s := all.running[r.ID]
	all.mutex.Unlock()
	if s == nil {
		return nil
	}
	if !all.store.Stop(r.ID) {
		if err := all.systemd.stop(s.record.Unit); err != nil {
			return err
		}
	}
	select {
	case <-s.released:
		return nil
	case <-time.After(callTimeout):
		return fail.New(fail.Failed, "the sandbox %s did not stop", r.ID).
			WithHint("`systemctl status %s` shows what is left", s.record.Unit)
	}
}
