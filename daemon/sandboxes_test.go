package daemon

import (
	"maps"
	"os"
	"slices"
	"testing"

	"sbx/internal/backend/store"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
)

func newSandboxes(t *testing.T) *sandboxes {
	t.Helper()
	files := store.Store{State: t.TempDir(), Run: t.TempDir()}
	return &sandboxes{store: files, signals: newSignaller(nil), running: map[string]*sandbox{}}
}

// begin writes the files of a sandbox of this process's user, and returns its locked record.
func begin(t *testing.T, all *sandboxes, pid int) (id string, locked *os.File) {
	t.Helper()
	id = plan.NewID()
	files, err := all.store.Begin(record.Record{ID: id, UID: uint32(os.Getuid())})
	if err == nil && pid != 0 {
		err = record.AppendStart(files[1], pid, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	files[0].Close()
	t.Cleanup(func() { files[1].Close() })
	return id, files[1]
}

func TestAnIDIsReservedOnceAndEachUserHasALimit(t *testing.T) {
	all := newSandboxes(t)
	reserve := func(id string, uid uint32) error {
		return all.reserve(&sandbox{record: record.Record{ID: id, UID: uid}})
	}
	recorded, _ := begin(t, all, 1)
	starting := plan.NewID()
	if err := reserve(starting, 5000); err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{recorded, starting} {
		if reserve(id, 5001) == nil {
			t.Errorf("another user got the id %s", id)
		}
	}
	for range store.MaxRunning - 1 {
		if err := reserve(plan.NewID(), 5000); err != nil {
			t.Fatal(err)
		}
	}
	if err := reserve(plan.NewID(), 5000); !fail.Is(err, fail.Denied) {
		t.Errorf("one sandbox too many gives %v", err)
	}
	if err := reserve(plan.NewID(), 5001); err != nil {
		t.Errorf("another user gets %v", err)
	}
}

func TestAnotherUsersSandboxLooksLikeNone(t *testing.T) {
	a := &api{sandboxes: newSandboxes(t)}
	id, _ := begin(t, a.sandboxes, 1)
	owner := uint32(os.Getuid())
	for _, c := range []*caller{callerWith(owner), callerWith(0), callerWith(owner+1, actionOthers)} {
		if _, err := a.find(c, id, false); err != nil || !slices.Contains(a.visible(c), owner) {
			t.Errorf("uid %d cannot see it: %v", c.uid, err)
		}
	}
	stranger := callerWith(owner+1, actionStart)
	_, err := a.find(stranger, id, false)
	if err == nil || *fail.From(err) != *fail.From(store.NoSandbox(id)) || slices.Contains(a.visible(stranger), owner) {
		t.Errorf("a stranger gets %v, and sees the users %v", err, a.visible(stranger))
	}
}

func TestANewDaemonAdoptsSandboxesAndRemovesUnfinishedStarts(t *testing.T) {
	all := newSandboxes(t)
	users := []uint32{uint32(os.Getuid())}
	running, supervisor := begin(t, all, 1)
	unfinished, locked := begin(t, all, 0)
	locked.Close()
	if err := all.adopt(); err != nil {
		t.Fatal(err)
	}
	if _, err := all.store.Get(users, unfinished); !fail.Is(err, fail.NotFound) {
		t.Errorf("the unfinished start has a record: %v", err)
	}
	all.mutex.Lock()
	adopted := slices.Collect(maps.Values(all.running))
	all.mutex.Unlock()
	if len(adopted) != 1 || adopted[0].record.ID != running {
		t.Fatalf("it adopted %v", adopted)
	}

	supervisor.Close()
	<-adopted[0].released
	r, err := all.store.Get(users, running)
	left, _ := all.store.RunIDs()
	if err != nil || r.Reason != control.ReasonKilled || len(left) != 0 {
		t.Errorf("after its supervisor died, the record is %+v, %v, and %v are left", r, err, left)
	}
	if signal := <-all.signals.queue; signal.member != "Exited" || signal.uid != users[0] {
		t.Errorf("the signal is %+v", signal)
	}
}
