package daemon

import (
	"errors"
	"fmt"
	"log"
	"runtime/debug"
	"sync"

	"github.com/godbus/dbus/v5"

	"sbx/internal/backend/store"
	"sbx/internal/host/account"
	"sbx/internal/model/fail"
	"sbx/internal/proto/busapi"
	"sbx/policies"
)

const (
	// maxCalls bounds one user's calls under way.
	maxCalls = 2 * store.MaxRunning
)

// caller is the process behind a call, as the kernel told the bus when it connected.
type caller struct {
	bus    *dbus.Conn
	name   string
	uid    uint32
	groups []uint32
	// verdict asks polkit, once, whether the caller may start sandboxes.
	verdict func() error
}

// door is the way in for every method.
type door struct {
	bus   *dbus.Conn
	mutex sync.Mutex
	calls map[uint32]int
	// admitted says, by uid, whether polkit's last verdict was yes.
	admitted sync.Map
}

func newDoor(bus *dbus.Conn) *door { return &door{bus: bus, calls: map[uint32]int{}} }

// enter runs a method for its caller. A panic in it ends that call alone.
func (d *door) enter(sender dbus.Sender, method func(*caller) error) (reply *dbus.Error) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Printf("panic: %v\n%s", cause, debug.Stack())
			reply = busapi.ToBus(errors.New("sbxd failed; its journal says how"))
		}
	}()
	c, err := identify(d.bus, string(sender))
	if err != nil {
		return busapi.ToBus(err)
	}
	c.verdict = sync.OnceValue(func() error {
		err := c.mayStart()
		d.admitted.Store(c.uid, err == nil)
		return err
	})
	defer d.count(c.uid, -1)
	if d.count(c.uid, 1) > maxCalls {
		return busapi.ToBus(fail.New(fail.Denied, "you have more than %d calls under way", maxCalls).WithHint("wait for some of them"))
	}
	return busapi.ToBus(method(c))
}

func (d *door) count(uid uint32, change int) int {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.calls[uid] += change; d.calls[uid] == 0 {
		delete(d.calls, uid)
	}
	return d.calls[uid]
}

func identify(bus *dbus.Conn, name string) (*caller, error) {
	var credentials map[string]dbus.Variant
	if err := toBus.call(bus.BusObject(), "org.freedesktop.DBus.GetConnectionCredentials", name).Store(&credentials); err != nil {
		return nil, fmt.Errorf("cannot tell who is calling: %w", err)
	}
	uid, hasUID := credentials["UnixUserID"].Value().(uint32)
	groups, _ := credentials["UnixGroupIDs"].Value().([]uint32)
	if !hasUID || len(groups) == 0 {
		return nil, errors.New("cannot tell who is calling: the bus gives no user and groups")
	}
	return &caller{bus: bus, name: name, uid: uid, groups: groups}, nil
}

// account refuses a uid that the system does not know, such as one of a user's subordinate ids.
func (c *caller) account() (account.User, error) {
	user, err := account.ByID(c.uid)
	if errors.Is(err, account.ErrUnknown) {
		return user, fail.New(fail.Denied, "the system knows no user with uid %d", c.uid).WithHint("use `--backend rootless`")
	}
	return user, err
}

func subject(user account.User, groups []uint32) policies.Subject {
	return policies.Subject{Name: user.Name, Home: user.Home, UID: user.UID, Groups: groups}
}

// admit guards all that makes sbxd run or store something. It looks the caller up while polkit thinks.
func (c *caller) admit() (account.User, error) {
	go func() { _ = c.verdict() }()
	user, err := c.account()
	if refusal := c.verdict(); refusal != nil {
		return user, refusal
	}
	return user, err
}

// admitAhead is admit without the wait for polkit, for a user whom it admitted the last
// time. systemd then sets up the unit while polkit thinks; the keeper gets its plan only after the verdict.
func (d *door) admitAhead(c *caller) (account.User, error) {
	if last, _ := d.admitted.Load(c.uid); last != true {
		return c.admit()
	}
	go func() { _ = c.verdict() }()
	return c.account()
}
