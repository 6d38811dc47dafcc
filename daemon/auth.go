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

const (
	// maxCalls limits how many calls one user may have in progress.
	maxCalls = 2 * store.MaxRunning
	// maxTurns limits how many of them sbxd works on at once. That bounds the user's share of the processors, of
	// child processes, of the calls to polkit, and of the attempts to lock a sandbox's rules.
	maxTurns = 4
)

// caller is the process behind a call, as the kernel described it to the bus when it connected.
type caller struct {
	uid    uint32
	pid    uint32
	groups []uint32
	// askPolkit reports whether polkit grants this process an action.
	askPolkit func(action string, interactive bool) (bool, error)
	// hasLeft reports whether its connection to the bus is known to be closed.
	hasLeft func() bool
	// streams holds the descriptors that it has sent for a job. sbxd only passes them on.
	streams []int

	// turns is a semaphore that all of the user's calls share. hasTurn says that this call holds it.
	turns   chan struct{}
	hasTurn bool
}

// awaitTurn waits only for the same user's calls.
func (c *caller) awaitTurn() {
	c.turns <- struct{}{}
	c.hasTurn = true
}

// endTurn lets the user's next call proceed. A call does that before it waits for a unit.
func (c *caller) endTurn() {
	if c.hasTurn {
		c.hasTurn = false
		<-c.turns
	}
}

// middleware is what every method passes through: it identifies the caller and limits their calls.
type middleware struct {
	identify func(dbus.Sender) (*caller, error)
	mutex    sync.Mutex
	users    map[uint32]userCalls
}

// userCalls describes the calls that one user has in progress.
type userCalls struct {
	count int
	turns chan struct{}
}

func newMiddleware(bus *dbus.Conn) *middleware {
	return &middleware{
		identify: func(sender dbus.Sender) (*caller, error) { return identify(bus, string(sender)) },
		users:    map[uint32]userCalls{},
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
	if inProgress.count > maxCalls {
		return fail.New(fail.Denied, "you have more than %d calls in progress", maxCalls).
			WithHint("wait for some of them to finish")
	}
	c.turns = inProgress.turns
	c.awaitTurn()
	defer c.endTurn()
	return method(c)
}

func (m *middleware) count(uid uint32, change int) userCalls {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	calls := m.users[uid]
	if calls.count == 0 {
		calls.turns = make(chan struct{}, maxTurns)
	}
	calls.count += change
	m.users[uid] = calls
	if calls.count == 0 {
		delete(m.users, uid)
	}
	return calls
}

func identify(bus *dbus.Conn, name string) (*caller, error) {
	var credentials map[string]dbus.Variant
	err := toBus.call(bus.BusObject(), "org.freedesktop.DBus.GetConnectionCredentials", name).Store(&credentials)
	if err != nil {
		return nil, fmt.Errorf("cannot identify the caller: %w", err)
	}
	uid, hasUID := credentials["UnixUserID"].Value().(uint32)
	pid, _ := credentials["ProcessID"].Value().(uint32)
	groups, _ := credentials["UnixGroupIDs"].Value().([]uint32)
	if !hasUID || len(groups) == 0 {
		return nil, errors.New("cannot identify the caller: the bus gives no user and groups")
	}
	ask := func(action string, interactive bool) (bool, error) {
		return checkAuthorization(bus, name, uid, action, interactive)
	}
	hasLeft := func() bool {
		var connected bool
		err := toBus.call(bus.BusObject(), "org.freedesktop.DBus.NameHasOwner", name).Store(&connected)
		return err == nil && !connected
	}
	return &caller{uid: uid, pid: pid, groups: groups, askPolkit: ask, hasLeft: hasLeft}, nil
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
