package gateway

import (
	"maps"
	"slices"
	"sync"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/verdict"
)

// tracker holds the open connections, so that a change of rules applies to them too.
type tracker struct {
	mu    sync.Mutex
	conns map[*trackedConn]struct{}
}

// recheckFunc reports whether a policy still allows a connection. If not, it logs the denial.
type recheckFunc func(*verdict.Policy) bool

type trackedConn struct {
	conn    *stream.Conn
	recheck recheckFunc
	// checked is the last policy that the connection was checked against.
	checked *verdict.Policy
}

func newTracker() *tracker { return &tracker{conns: map[*trackedConn]struct{}{}} }

func (t *tracker) add(conn *stream.Conn, recheck recheckFunc) (untrack func()) {
	tracked := &trackedConn{conn: conn, recheck: recheck}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conns[tracked] = struct{}{}
	return func() { t.remove(tracked) }
}

func (t *tracker) remove(tracked *trackedConn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.conns, tracked)
}

// abortDenied resets the connections that the current rules no longer allow. Calls must not overlap.
func (t *tracker) abortDenied(current func() *verdict.Policy) {
	t.mu.Lock()
	conns := slices.Collect(maps.Keys(t.conns))
	t.mu.Unlock()
	if len(conns) == 0 {
		return
	}
	policy := current()
	for _, tracked := range conns {
		if tracked.checked != policy && !tracked.recheck(policy) {
			tracked.conn.Abort()
			t.remove(tracked)
		}
		tracked.checked = policy
	}
}
