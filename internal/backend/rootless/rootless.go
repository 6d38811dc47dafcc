// Package rootless is the backend that needs neither root nor a daemon. It runs
// the same plan with the same programs in a user namespace, and keeps its files
// in the user's state folder.
package rootless

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"sbx/internal/backend"
	"sbx/internal/backend/store"
	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/wire"
	"sbx/policies"
)

// Backend is the calling user's rootless backend.
type Backend struct {
	// User looks the caller up. Set it to share a lookup that is made anyway.
	User func() (account.User, error)
	// Note, if set, is called with anything that the user should know about a start.
	Note func(format string, args ...any)

	store store.Store
	uid   uint32
}

var _ backend.Backend = (*Backend)(nil)

// New returns the rootless backend. The files of running sandboxes are kept in the state folder too, and not
// under XDG_RUNTIME_DIR, which is removed at logout and differs between logins.
func New(places paths.User) *Backend {
	return &Backend{
		User: sync.OnceValues(account.Current), uid: uint32(os.Getuid()),
		store: store.Store{State: places.Rootless(), Run: filepath.Join(places.Rootless(), "run")},
	}
}

// Name implements backend.Backend, as do the methods below.
func (b *Backend) Name() string { return backend.Rootless }

// Dial connects to a sandbox.
func (b *Backend) Dial(id string) (*wire.Conn, error) { return b.store.Dial(id) }

func (b *Backend) find(id string) (record.Record, error) { return b.store.Get([]uint32{b.uid}, id) }

// Stop kills PID 1 if the sandbox does not answer.
func (b *Backend) Stop(id string) error {
	r, err := b.find(id)
	if err != nil || r.State != record.Running {
		return err
	}
	if !b.store.Stop(id) {
		if r, err = b.find(id); err == nil && r.State == record.Running {
			if !isSameProcess(r) || unix.Kill(r.PID, unix.SIGKILL) != nil {
				return fail.New(fail.Failed, "the sandbox %s does not answer", id).
					WithHint("stop it on the machine that started it")
			}
		}
	}
	b.store.AwaitSupervisor(b.uid, id)
	return nil
}

// isSameProcess reports whether the record's pid still belongs to the sandbox's PID 1, on this machine.
func isSameProcess(r record.Record) bool {
	namespace, err := os.Readlink(filepath.Join("/proc", strconv.Itoa(r.PID), "ns/pid"))
	return err == nil && namespace == r.Namespaces["pid"]
}

// Find returns records without their usage figures.
func (b *Backend) Find(all bool) ([]record.Record, error) { return b.store.Find([]uint32{b.uid}, all) }

// List returns records with their usage figures.
func (b *Backend) List(all bool) ([]record.Record, error) {
	b.cleanUp()
	records, err := b.Find(all)
	b.store.Measure(records, policies.CurrentDigest())
	return records, err
}

// Get returns one record.
func (b *Backend) Get(id string) (record.Record, error) {
	r, err := b.find(id)
	records := []record.Record{r}
	if err == nil {
		b.store.Measure(records, policies.CurrentDigest())
	}
	return records[0], err
}

// cleanUp removes the files of sandboxes whose supervisor was killed, and returns how many are running.
func (b *Backend) cleanUp() (running int) {
	ids, _ := b.store.RunIDs()
	for _, id := range ids {
		switch r, err := b.find(id); {
		case err == nil && r.State == record.Running:
			running++
		case err == nil && r.PID == 0 && r.Problem == "":
			b.store.Abandon(b.uid, id)
		default:
			b.store.Remove(id)
		}
	}
	return running
}

// Log returns a log from the offset on.
func (b *Backend) Log(id string, offset int64) ([]byte, error) {
	r, err := b.find(id)
	if err != nil {
		return nil, err
	}
	return b.store.Log(r, offset)
}

// Allow widens a running sandbox's allowlist.
func (b *Backend) Allow(id string, hosts []string) error {
	r, err := b.find(id)
	if err != nil {
		return err
	}
	return b.store.Allow(r, hosts, b.checkHosts)
}

// Answer replies to a question.
func (b *Backend) Answer(id, question string, answer plan.Answer) error {
	r, err := b.find(id)
	if err != nil {
		return err
	}
	return b.store.Answer(r, question, answer, b.checkHosts)
}

func (b *Backend) checkHosts(hosts []string) error {
	admin, who, err := b.ceilings()
	if err != nil {
		return err
	}
	return admin.CheckHosts(who, hosts)
}

func (b *Backend) ceilings() (*policies.Admin, policies.Subject, error) {
	user, err := b.User()
	if err != nil {
		return nil, policies.Subject{}, err
	}
	who, err := policies.ThisProcess(user)
	if err != nil {
		return nil, who, err
	}
	admin, err := policies.LoadAdmin(paths.AdminPolicy)
	return admin, who, err
}

// SetSecret stores the value unencrypted: a key to encrypt it with could only be stored next to it.
func (b *Backend) SetSecret(key, name string, value []byte) error {
	if err := store.CheckSecret(key, name, value); err != nil {
		return err
	}
	return b.store.SetSecret(b.uid, key, name, value)
}

// RemoveSecret removes a value.
func (b *Backend) RemoveSecret(key, name string) error { return b.store.RemoveSecret(b.uid, key, name) }

// RenewSecret changes the running sandboxes' injected keys.
func (b *Backend) RenewSecret(key, name string) ([]record.Renewal, error) {
	return b.store.RenewSecret(b.uid, key, name, store.Unencrypted)
}

// Secrets lists stored names.
func (b *Backend) Secrets(key string) (own, defaults []string, err error) {
	return b.store.Secrets(b.uid, key)
}

// Forget removes a project's secrets and records.
func (b *Backend) Forget(key string) error { return b.store.Forget(b.uid, key, backend.Rootless) }
