package rootless

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// supervisorTimeout is how long a supervisor gets to stop its sandbox and to look at the project a last time.
const supervisorTimeout = 25 * time.Second

// StopSupervisors is how root stops other users' sandboxes without reading any file of theirs: it signals the processes
// that run sbx-supervisor. So a user who passes another program off as that only gets it stopped. It returns how many
// each user had. Those in another PID namespace belong to a container, and are left alone.
func StopSupervisors(wanted func(uid uint32) bool) (stopped map[uint32]int, err error) {
	own, err := os.Readlink("/proc/self/ns/pid")
	entries, listErr := os.ReadDir("/proc")
	if err := errors.Join(err, listErr); err != nil {
		return nil, fmt.Errorf("cannot look for rootless sandboxes: %w", err)
	}
	stopped = map[uint32]int{}
	handles := map[string]int{}
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		// With the handle taken first, a signal cannot reach a later process that has the same pid.
		handle, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			continue
		}
		uid, found := supervisorOf(entry.Name(), own)
		if !found || !wanted(uid) || unix.PidfdSendSignal(handle, unix.SIGTERM, nil, 0) != nil {
			unix.Close(handle)
			continue
		}
		_ = unix.PidfdSendSignal(handle, unix.SIGCONT, nil, 0)
		stopped[uid]++
		handles[entry.Name()] = handle
	}
	deadline := time.Now().Add(supervisorTimeout)
	for pid, handle := range handles {
		if !exitsBy(handle, deadline) {
			killSupervisor(handle, pid, own)
		}
		unix.Close(handle)
	}
	return stopped, nil
}

// killSupervisor looks again, because a user's process can have become a setuid program that they may not signal.
func killSupervisor(handle int, pid, namespace string) {
	if _, found := supervisorOf(pid, namespace); found {
		_ = unix.PidfdSendSignal(handle, unix.SIGKILL, nil, 0) // PID 1 exits when its supervisor is gone
	}
}

// supervisorOf returns the user of a process, if that is a supervisor in the namespace.
func supervisorOf(pid, namespace string) (uid uint32, found bool) {
	program, _ := os.Readlink("/proc/" + pid + "/exe")
	if filepath.Base(strings.TrimSuffix(program, " (deleted)")) != "sbx-supervisor" {
		return 0, false
	}
	in, _ := os.Readlink("/proc/" + pid + "/ns/pid")
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, ids, _ := strings.Cut(string(status), "\nUid:")
	_, err := fmt.Sscan(ids, &uid)
	return uid, err == nil && in == namespace
}

func exitsBy(handle int, deadline time.Time) bool {
	for {
		left := max(time.Until(deadline).Milliseconds(), 0)
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}, int(left))
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
