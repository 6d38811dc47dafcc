package learn

import (
	"bufio"
	"errors"
	"io"
	"net/netip"
	"path"

	"sbx/internal/model/plan"
)

// Bounds on what is kept of a trace, which the command can make as long as it likes.
const (
	maxLine      = 80 << 10 // four paths, in hex
	maxMisses    = 2000
	maxPeers     = 256
	maxProcesses = 1024
)

// Trace is what a command tried in vain.
type Trace struct {
	misses map[miss]bool
	peers  map[netip.AddrPort]bool
	// cut says that a bound was reached.
	cut bool
}

// ReadTrace reads the output of a wrapped command until it ends. Whatever comes,
// it keeps reading, since the command waits while the pipe is full.
func ReadTrace(from io.Reader, p *plan.Plan) *Trace {
	trace := &Trace{misses: map[miss]bool{}, peers: map[netip.AddrPort]bool{}}
	inside, folders := view{p}, workingFolders{first: p.Command.Dir, byPID: map[string]string{}}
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
			// Of another address, only "no route" is the sandbox's doing.
			if c.peer.Addr().IsLoopback() || c.errno == "ENETUNREACH" {
				trace.cut = !keep(trace.peers, c.peer, maxPeers) || trace.cut
			}
		default:
			c.path = folders.resolve(c)
			for _, m := range inside.missed(c) {
				trace.cut = !keep(trace.misses, m, maxMisses) || trace.cut
			}
		}
	}
}

func keep[T comparable](set map[T]bool, item T, most int) bool {
	if len(set) < most {
		set[item] = true
	}
	return set[item]
}

// workingFolders remembers where each process last was, for the calls whose line does not say.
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
