package daemon

import (
	"context"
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
}

var (
	toBus     = callLimiter{make(chan struct{}, 16), callTimeout}
	toSystemd = callLimiter{make(chan struct{}, 16), callTimeout}
	toPolkit  = callLimiter{make(chan struct{}, 32), callTimeout}
	// toPolkitInteractive leaves time to type a password.
	toPolkitInteractive = callLimiter{make(chan struct{}, 16), 5 * time.Minute}
)

func (l callLimiter) call(object dbus.BusObject, method string, args ...any) *dbus.Call {
	l.slots <- struct{}{}
	defer func() { <-l.slots }()
	ctx, cancel := context.WithTimeout(context.Background(), l.timeout)
	defer cancel()
	return object.CallWithContext(ctx, method, 0, args...)
}
