package daemon

import (
	"errors"
	"fmt"
	"log"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/godbus/dbus/v5"

	"sbx/internal/backend/store"
	"sbx/internal/host/account"
	"sbx/internal/host/privilege"
	"sbx/internal/model/fail"
	"sbx/internal/proto/busapi"
	"sbx/policies"
)

// maxCalls limits how many calls one user may have in progress.
const maxCalls = 2 * store.MaxRunning

// caller is the process behind a call, as the kernel described it to the bus when it connected.
type caller struct {
	uid    uint32
	groups []uint32
	// askPolkit reports whether polkit grants this process an action.
	askPolkit func(action string, interactive bool) (bool, error)
}

// middleware is what every method passes through: it identifies the caller and limits their calls.
type middleware struct {
	identify func(dbus.Sender) (*caller, error)
	mutex    sync.Mutex
	calls    map[uint32]int
}

func newMiddleware(bus *dbus.Conn) *middleware {
	return &middleware{
		identify: func(sender dbus.Sender) (*caller, error) { return identify(bus, string(sender)) },
		calls:    map[uint32]int{},
	}
}

// public runs a method of the public interface.
func (m *middleware) public(sender dbus.Sender, method func(*caller) error) *dbus.Error {
	return busapi.ToBus(m.run(sender, method))
}

// private runs a method of busapi.Private.
func (m *middleware) private(sender dbus.Sender, method func(*caller) error) *dbus.Error {
	return busapi.ToBusWithCode(m.run(sender, method))
}

// run calls the method for its caller. A panic in it fails only that call.
func (m *middleware) run(sender dbus.Sender, method func(*caller) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Printf("panic: %v\n%s", cause, debug.Stack())
			err = errors.New("sbxd failed; its journal has the details")
		}
	}()
	c, err := m.identify(sender)
	if err != nil {
		return err
	}
	inProgress := m.count(c.uid, 1)
	defer m.count(c.uid, -1)
	if inProgress > maxCalls {
		return fail.New(fail.Denied, "you have more than %d calls in progress", maxCalls).
			WithHint("wait for some of them to finish")
	}
	return method(c)
}

func (m *middleware) count(uid uint32, change int) int {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.calls[uid] += change
	if m.calls[uid] == 0 {
		delete(m.calls, uid)
	}
	return m.calls[uid]
}

func identify(bus *dbus.Conn, name string) (*caller, error) {
	var credentials map[string]dbus.Variant
	err := toBus.call(bus.BusObject(), "org.freedesktop.DBus.GetConnectionCredentials", name).Store(&credentials)
	if err != nil {
		return nil, fmt.Errorf("cannot identify the caller: %w", err)
	}
	uid, hasUID := credentials["UnixUserID"].Value().(uint32)
	groups, _ := credentials["UnixGroupIDs"].Value().([]uint32)
	if !hasUID || len(groups) == 0 {
		return nil, errors.New("cannot identify the caller: the bus gives no user and groups")
	}
	ask := func(action string, interactive bool) (bool, error) {
		return checkAuthorization(bus, name, uid, action, interactive)
	}
	return &caller{uid: uid, groups: groups, askPolkit: ask}, nil
}

// may reports whether the caller may take a polkit action. Root always may.
func (c *caller) may(action string, interactive bool) (bool, error) {
	if c.uid == 0 {
		return true, nil
	}
	return c.askPolkit(action, interactive)
}

// authorize must pass before sbxd runs or stores anything for the caller. It returns the caller's account.
func (c *caller) authorize() (account.User, error) {
	allowed, err := c.may(actionStart, false)
	if err != nil {
		return account.User{}, err
	}
	if !allowed {
		hint := "ask your administrator"
		if !isLoginUser(c.uid) {
			hint = "a system account needs a polkit rule that grants it " + actionStart
		}
		return account.User{}, fail.New(fail.Denied, "polkit does not allow uid %d the action %s", c.uid, actionStart).
			WithHint("%s", hint)
	}
	// An unknown uid may be one of a user's subordinate ids, to which that user's ceilings would not apply.
	user, err := account.ByID(c.uid)
	if errors.Is(err, account.ErrUnknown) {
		return user, fail.New(fail.Denied, "the system knows no user with uid %d", c.uid).
			WithHint("use `--backend rootless`")
	}
	return user, err
}

// identity is the caller with this primary group, which must be one of theirs.
func (c *caller) identity(gid uint32) (privilege.Identity, error) {
	if !slices.Contains(c.groups, gid) {
		return privilege.Identity{}, fail.New(fail.Denied, "you are not in the group %d", gid)
	}
	return privilege.Identity{UID: c.uid, GID: gid, Groups: c.groups}, nil
}

func subject(user account.User, groups []uint32) policies.Subject {
	return policies.Subject{Name: user.Name, Home: user.Home, UID: user.UID, Groups: groups}
}
