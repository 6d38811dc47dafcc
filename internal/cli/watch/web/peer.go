package web

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host/tcptable"
)

var errPeer = errors.New("this page is only for your own programs, outside any sandbox")

// checkPeer accepts a connection only if it finds the processes that hold the other end, and they
// belong to the user and are outside every sandbox. That makes the token useless to a sandbox that
// learns it: in mode host the peer is its own process, and with host_ports the peer is its gateway.
// A process whose descriptors cannot be read, such as the gateway, is not found and so is refused.
func checkPeer(peer, own netip.AddrPort) error {
	sockets, err := tcptable.Read()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(sockets, func(s tcptable.Socket) bool {
		return s.Local == peer && s.Remote == own && s.Inode != 0
	})
	if i < 0 || int(sockets[i].UID) != os.Getuid() {
		return errPeer
	}
	if holders := holdersOf(sockets[i].Inode); len(holders) == 0 || slices.ContainsFunc(holders, belongsToSandbox) {
		return errPeer
	}
	return nil
}

func holdersOf(inode uint64) (pids []string) {
	socket := fmt.Sprintf("socket:[%d]", inode)
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == socket {
			pids = append(pids, strings.Split(descriptor, "/")[2])
		}
	}
	return pids
}

// belongsToSandbox reports whether a process is a gateway or descends from an sbx-init, or its ancestry
// cannot be read. A sandboxed process always descends from its PID 1, and cannot rename that process.
func belongsToSandbox(pid string) bool {
	for {
		status, err := os.ReadFile("/proc/" + pid + "/status")
		if name := field(status, "Name"); err != nil || name == "sbx-init" || name == "sbx-gateway" {
			return true
		}
		// Every sandbox has its own PID namespace, so the walk ends at a process that has only one pid.
		if !strings.Contains(field(status, "NSpid"), "\t") {
			return false
		}
		pid = field(status, "PPid")
	}
}

// field returns a field of /proc/PID/status. A process cannot forge one: the kernel escapes newlines in its name.
func field(status []byte, name string) string {
	for line := range strings.Lines(string(status)) {
		if value, ok := strings.CutPrefix(line, name+":\t"); ok {
			return strings.TrimSuffix(value, "\n")
		}
	}
	return ""
}
