package learn

import (
	"bufio"
	"errors"
	"io"
	"net/netip"
	"path"

	"sbx/internal/model/plan"
)

// Limits on how much of a trace is kept, since the command can make it arbitrarily long.
const (
	maxLine      = 80 << 10 // four paths, in hex
	maxMisses    = 2000
	maxPeers     = 256
	maxProcesses = 1024
)

// Trace is what a command tried and failed to access.
type Trace struct {
	misses map[miss]bool
	peers  map[netip.AddrPort]bool
	// truncated is true if a limit was reached.
	truncated bool
}

// ReadTrace reads the trace of a wrapped command until it ends. It keeps reading
// after a limit or a malformed line, since the command blocks while the pipe is full.
func ReadTrace(from io.Reader, p *plan.Plan) *Trace {
	trace := &Trace{misses: map[miss]bool{}, peers: map[netip.AddrPort]bool{}}
	inside := view{p}
	folders := workingFolders{first: p.Command.Dir, byPID: map[string]string{}}
	reader := bufio.NewReaderSize(from, maxLine)
	for {
		line, err := reader.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return trace
		}
		c, ok := parseCall(string(line))
		switch {
		case !ok:
		case c.peer.IsValid():
			// For other addresses, only ENETUNREACH is caused by the sandbox.
			if c.peer.Addr().IsLoopback() || c.errno == "ENETUNREACH" {
				addLimited(trace, trace.peers, c.peer, maxPeers)
			}
		default:
			c.path = folders.resolve(c)
			for _, m := range inside.missed(c) {
				addLimited(trace, trace.misses, m, maxMisses)
			}
		}
	}
}

// addLimited adds item to one of the trace's sets or, if that is full, marks the trace as truncated.
func addLimited[T comparable](trace *Trace, set map[T]bool, item T, limit int) {
	if len(set) < limit {
		set[item] = true
	} else if !set[item] {
		trace.truncated = true
	}
}

// workingFolders remembers each process's last known working directory, for calls whose line does not give it.
type workingFolders struct {
	first string
	byPID map[string]string
}

func (w workingFolders) resolve(c call) string {
	if path.IsAbs(c.cwd) {
		if len(w.byPID) >= maxProcesses {
			clear(w.byPID)
		}
		w.byPID[c.pid] = c.cwd
	}
	if path.IsAbs(c.path) {
		return path.Clean(c.path)
	}
	if cwd, ok := w.byPID[c.pid]; ok {
		return path.Join(cwd, c.path)
	}
	return path.Join(w.first, c.path)
}
