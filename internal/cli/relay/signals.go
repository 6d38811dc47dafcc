package relay

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// catchSignals returns a channel for the signals that a session handles.
// A signal that this process ignores, as under nohup, stays ignored.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, number := range []os.Signal{
		unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2,
		unix.SIGTSTP, unix.SIGWINCH, unix.SIGPIPE,
	} {
		if !signal.Ignored(number) {
			signal.Notify(signals, number)
		}
	}
	return signals
}

// releaseSignals lets SIGINT, SIGTERM and SIGHUP terminate this process again.
func releaseSignals() { signal.Reset(unix.SIGINT, unix.SIGTERM, unix.SIGHUP) }
