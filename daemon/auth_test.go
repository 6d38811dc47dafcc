package daemon

import (
	"errors"
	"io"
	"log"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/godbus/dbus/v5"

	"sbx/internal/host/account"
	"sbx/internal/model/fail"
)

// callerWith returns a caller to whom polkit grants only these actions.
func callerWith(uid uint32, actions ...string) *caller {
	ask := func(action string, _ bool) (bool, error) { return slices.Contains(actions, action), nil }
	return &caller{uid: uid, groups: []uint32{uid, 27}, askPolkit: ask}
}

// nobody is a uid that every system knows, and unknownUID one that none does.
const nobody, unknownUID = 65534, 3999999999

func TestNothingStartsUnlessPolkitAllowsItAndTheUserExists(t *testing.T) {
	broken := callerWith(nobody)
	broken.askPolkit = func(string, bool) (bool, error) { return true, errors.New("polkit is down") }
	for name, c := range map[string]struct {
		caller *caller
		starts bool
	}{
		"allowed":                {callerWith(nobody, actionStart), true},
		"root":                   {callerWith(0), true},
		"allowed another action": {callerWith(nobody, actionOthers), false},
		"an unknown uid":         {callerWith(unknownUID, actionStart), false},
		"polkit fails":           {broken, false},
	} {
		started := false
		err := authorizedStart(c.caller, new("demo"), func(account.User) error {
			started = true
			return nil
		})
		if started != c.starts || (err == nil) != c.starts {
			t.Errorf("%s: started is %t, and the error is %v", name, started, err)
		}
	}
}

func TestThePrimaryGroupMustBeOneOfTheCallers(t *testing.T) {
	c := callerWith(1000)
	if who, err := c.identity(27); err != nil || who.UID != 1000 || who.GID != 27 {
		t.Errorf("their own group gives %+v, %v", who, err)
	}
	if _, err := c.identity(0); !fail.Is(err, fail.Denied) {
		t.Errorf("root's group gives %v", err)
	}
}

func middlewareFor(callers map[dbus.Sender]*caller) *middleware {
	identify := func(sender dbus.Sender) (*caller, error) { return callers[sender], nil }
	return &middleware{identify: identify, users: map[uint32]userCalls{}}
}

func TestOneUsersCallsAreLimitedAndBlockNobodyElse(t *testing.T) {
	m := middlewareFor(map[dbus.Sender]*caller{"busy": callerWith(1000), "other": callerWith(1001)})
	succeed := func(*caller) error { return nil }
	m.count(1000, maxCalls-1)
	err := m.run("busy", func(*caller) error {
		if err := m.run("busy", succeed); !fail.Is(err, fail.Denied) {
			t.Errorf("one call too many gives %v", err)
		}
		return m.run("other", succeed)
	})
	if err != nil || m.users[1000].count != maxCalls-1 {
		t.Errorf("the error is %v, and the count is %d", err, m.users[1000].count)
	}
}

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	log.SetOutput(io.Discard)
	defer log.SetOutput(os.Stderr)
	m := middlewareFor(map[dbus.Sender]*caller{"user": callerWith(1000)})
	if err := m.run("user", func(*caller) error { panic("a bug") }); err == nil || len(m.users) != 0 {
		t.Errorf("the error is %v, and the counts are %v", err, m.users)
	}
}

func TestAUsersCallsTakeTurnsButNotWithAnotherUsers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := middlewareFor(nil)
		m.identify = func(sender dbus.Sender) (*caller, error) { return callerWith(uint32(len(sender))), nil }
		var begun atomic.Int32
		waitForUnit, finish := make(chan struct{}), make(chan struct{})
		call := func(sender dbus.Sender) {
			_ = m.run(sender, func(c *caller) error {
				begun.Add(1)
				<-waitForUnit
				c.endTurn()
				<-finish
				return nil
			})
		}
		want := func(count int32) {
			synctest.Wait()
			if begun.Load() != count {
				t.Errorf("%d calls have begun, want %d", begun.Load(), count)
			}
		}
		for range 3 * maxTurns {
			go call("busy")
		}
		want(maxTurns)
		go call("another")
		want(maxTurns + 1)
		close(waitForUnit)
		want(3*maxTurns + 1)
		close(finish)
	})
}

func TestNobodyWaitsForOtherUsersPasswordPrompts(t *testing.T) {
	full := toPolkitInteractive
	full.slots = make(chan struct{})
	if full.call(nil, "CheckAuthorization").Err == nil {
		t.Error("the call succeeded")
	}
}
