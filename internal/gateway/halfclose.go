package gateway

import (
	"errors"
	"slices"
	"sync"
)

var errHalfClosedEvicted = errors.New("cancelled a half-closed request to make room for another")

// halfClosedConns lists the HTTP connections whose clients have closed their side, oldest first.
// Most of those clients have left, which takes a moment to find out, so they are the first to give up their slots.
type halfClosedConns struct {
	mu    sync.Mutex
	conns []*httpConn
}

func (h *halfClosedConns) add(conn *httpConn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.conns = append(h.conns, conn)
}

func (h *halfClosedConns) remove(conn *httpConn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.conns = slices.DeleteFunc(h.conns, func(c *httpConn) bool { return c == conn })
}

// cancelOldest reports whether there was a connection to cancel.
func (h *halfClosedConns) cancelOldest() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.conns) == 0 {
		return false
	}
	h.conns[0].evict()
	h.conns = slices.Delete(h.conns, 0, 1)
	return true
}
