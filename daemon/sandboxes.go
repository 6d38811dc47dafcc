package daemon

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sbx/internal/backend/store"
	"sbx/internal/host/audit"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/policies"
)

const questionPoll = 200 * time.Millisecond

// sandboxes is those that are starting or running.
type sandboxes struct {
	store    store.Store
	programs string
	systemd  systemd
	vault    *vault
	signals  *signaller
	habits   habits
	// reloaded is the policy that the last reload read, if there was one.
	reloaded atomic.Pointer[policies.Admin]

	mutex   sync.Mutex
	running map[string]*sandbox
}

type sandbox struct {
	// record is as it was at the start.
	record   record.Record
	followed atomic.Bool
	released chan struct{}
	// reloadedBefore is what reloaded was before the start read the policy.
	reloadedBefore *policies.Admin

	// rulesMutex is held while a reload is applied, which may wait for the name service.
	rulesMutex sync.Mutex
	// hasRules says that the rules and orders, if it needs any, are written.
	hasRules bool

	gatewayMutex sync.Mutex
	hasGateway   bool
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
	s.released, all.running[s.record.ID] = make(chan struct{}), s
	return nil
}

func (all *sandboxes) release(s *sandbox) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	delete(all.running, s.record.ID)
	close(s.released)
}

func (all *sandboxes) snapshot() []*sandbox {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	return slices.Collect(maps.Values(all.running))
}

// follow lasts as long as the sandbox. For one that an earlier sbxd started, keeper is nil.
func (all *sandboxes) follow(s *sandbox, keeper *wire.Conn) {
	defer all.release(s)
	s.followed.Store(true)
	if s.record.Ask {
		go all.relayQuestions(s)
	}
	if keeper != nil {
		all.hear(s, keeper)
	}
	all.store.AwaitKeeper(s.record.UID, s.record.ID)
	all.conclude(s.record)
}

func (all *sandboxes) hear(s *sandbox, keeper *wire.Conn) {
	defer keeper.Close()
	for report := (launch.Report{}); keeper.Receive(&report) == nil; report = (launch.Report{}) {
		if report.WantGateway {
			go all.insistOnGateway(s)
		}
	}
}

func (all *sandboxes) conclude(r record.Record) {
	all.store.Remove(r.ID)
	if closed, err := all.store.Close(r.UID, r.ID); err == nil {
		r = closed
	}
	status := launch.StatusKilled
	if r.ExitStatus != nil {
		status = *r.ExitStatus
	}
	all.habits.learn(r, all.store.HasLog(r))
	audit.Stop(store.Fields(r), status, r.Reason)
	all.signals.emit(r.UID, "Exited", r.ID, int32(status), toFields(map[string]any{"reason": r.Reason, "project": r.Project}))
	all.store.Prune(r.UID, time.Now())
}

// adopt takes over what an earlier sbxd left, and clears away what did not get as far as a sandbox.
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
			s := &sandbox{record: r, released: make(chan struct{}), hasRules: true}
			all.mutex.Lock()
			all.running[id] = s
			all.mutex.Unlock()
			if r.State == record.Running {
				go all.insistOnGateway(s)
			}
			go all.follow(s, nil)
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
	case <-time.After(busPatience):
		return fail.New(fail.Failed, "the sandbox %s does not end", r.ID).WithHint("`systemctl status %s` shows what is left", s.record.Unit)
	}
}

func (all *sandboxes) relayQuestions(s *sandbox) {
	for offset := int64(0); ; {
		select {
		case <-s.released:
			return
		case <-time.After(questionPoll):
		}
		fresh, _ := all.store.Log(s.record, offset)
		entries, used := record.ParseLog(fresh)
		offset += int64(used)
		for _, question := range record.OpenQuestions(entries, time.Now()) {
			all.signals.emit(s.record.UID, "Asked", s.record.ID, clean(question.Question), questionFields(s.record, question))
		}
	}
}
