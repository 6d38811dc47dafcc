package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/godbus/dbus/v5"
)

// callTimeout bounds a call to the bus, systemd or polkit. godbus has no timeout of its own.
const callTimeout = 25 * time.Second

// callLimiter is a semaphore for outgoing calls. The bus lets one connection wait for only 128 replies, so each
// kind of call gets a share of those and cannot block the other kinds.
type callLimiter struct {
	slots   chan struct{}
	timeout time.Duration
	// heldByUsers says that users decide how long a call takes, so nobody waits for a free slot.
	heldByUsers bool
}

var (
	toBus     = callLimiter{slots: make(chan struct{}, 16), timeout: callTimeout}
	toSystemd = callLimiter{slots: make(chan struct{}, 16), timeout: callTimeout}
	toPolkit  = callLimiter{slots: make(chan struct{}, 32), timeout: callTimeout}
	// toPolkitInteractive leaves time to type a password.
	toPolkitInteractive = callLimiter{slots: make(chan struct{}, 16), timeout: 5 * time.Minute, heldByUsers: true}
)

func (l callLimiter) call(object dbus.BusObject, method string, args ...any) *dbus.Call {
	select {
	case l.slots <- struct{}{}:
	default:
		if l.heldByUsers {
			return &dbus.Call{Err: errors.New("too many password prompts are open")}
		}
		l.slots <- struct{}{}
	}
	defer func() { <-l.slots }()
	ctx, cancel := context.WithTimeout(context.Background(), l.timeout)
	defer cancel()
	return object.CallWithContext(ctx, method, 0, args...)
}
