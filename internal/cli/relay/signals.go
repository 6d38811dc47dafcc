package relay

import (
	"os"
	"os/signal"
	"sync"

	"golang.org/x/sys/unix"
)

// catcher has this process's signals. Until a session takes them, they act as if nothing caught them.
// Asking the runtime for them takes most of a millisecond, which a start can spend while it waits.
type catcher struct {
	signals chan os.Signal
	taken   chan struct{}
}

var caught = sync.OnceValue(func() *catcher {
	c := &catcher{signals: make(chan os.Signal, 16), taken: make(chan struct{})}
	for _, number := range []os.Signal{
		unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGWINCH, unix.SIGPIPE,
	} {
		if !signal.Ignored(number) { // as under nohup
			signal.Notify(c.signals, number)
		}
	}
	go c.standIn()
	return c
})

func (c *catcher) standIn() {
	for {
		select {
		case <-c.taken:
			return
		case received := <-c.signals:
			switch number, _ := received.(unix.Signal); number {
			case unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT:
				signal.Reset(number)
				_ = unix.Kill(os.Getpid(), number)
			case unix.SIGTSTP:
				stop(false)
			default:
			}
		}
	}
}

// takeSignals returns once nothing else reads them.
var takeSignals = sync.OnceValue(func() <-chan os.Signal {
	c := caught()
	c.taken <- struct{}{}
	return c.signals
})

// releaseSignals lets the usual signals end this process again.
func releaseSignals() { signal.Reset(unix.SIGINT, unix.SIGTERM, unix.SIGHUP) }
