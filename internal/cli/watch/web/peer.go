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

// checkPeer accepts a connection only if it finds the processes that hold the other end,
// and they are the user's and outside every sandbox. So the token is of no use to a sandbox that
// learns it: in mode host its own process connects, and with host_ports its gateway does.
// A process that hides its descriptors, as the gateway does, is not found.
func checkPeer(peer, own netip.AddrPort) error {
	sockets, err := tcptable.Read()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(sockets, func(s tcptable.Socket) bool { return s.Local == peer && s.Remote == own && s.Inode != 0 })
	if i < 0 || int(sockets[i].UID) != os.Getuid() {
		return errPeer
	}
	if holders := holdersOf(sockets[i].Inode); len(holders) == 0 || slices.ContainsFunc(holders, ofSandbox) {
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

// ofSandbox reports whether the process is a gateway or descends from an sbx-init, or cannot be
// followed. No process leaves its PID namespace's first one behind, or can rename it.
func ofSandbox(pid string) bool {
	for {
		status, err := os.ReadFile("/proc/" + pid + "/status")
		if name := field(status, "Name"); err != nil || name == "sbx-init" || name == "sbx-gateway" {
			return true
		}
		// Every sandbox has a PID namespace of its own, so the walk ends where a process has only one id.
		if !strings.Contains(field(status, "NSpid"), "\t") {
			return false
		}
		pid = field(status, "PPid")
	}
}

// field reads a line of /proc/PID/status, in which the kernel escapes the line ends of a name.
func field(status []byte, name string) string {
	for line := range strings.Lines(string(status)) {
		if value, ok := strings.CutPrefix(line, name+":\t"); ok {
			return strings.TrimSuffix(value, "\n")
		}
	}
	return ""
}
