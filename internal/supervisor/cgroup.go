package supervisor

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
)

// cgroup is the folder of the keeper's own control group, which the sandbox shares.
type cgroup struct{ dir func() string }

func ownCgroup() cgroup { return cgroup{sync.OnceValue(findCgroup)} }

func findCgroup() string {
	own, _ := os.ReadFile("/proc/self/cgroup")
	_, path, _ := strings.Cut(string(own), "0::")
	return "/sys/fs/cgroup" + strings.TrimSpace(path)
}

func (c cgroup) fields(file string) []string {
	content, _ := os.ReadFile(c.dir() + "/" + file)
	return strings.Fields(string(content))
}

// limit reads a file that holds "max", a number, or a quota and its period.
func (c cgroup) limit(file string) (float64, bool) {
	fields := append(c.fields(file), "1", "1")
	value, err := strconv.ParseFloat(fields[0], 64)
	period, _ := strconv.ParseFloat(fields[1], 64)
	return value / period, err == nil && len(fields) > 2
}

func (c cgroup) check(limits plan.Limits) error {
	const rounding = 1.01
	for _, want := range []struct {
		controller string
		most       float64
	}{{"memory", float64(limits.Memory)}, {"pids", float64(limits.Tasks)}, {"cpu", limits.CPUs}} {
		if want.most == 0 {
			continue
		}
		if set, ok := c.limit(want.controller + ".max"); !ok || set > want.most*rounding {
			return unenforced("limits need the cgroup controller %s", want.controller)
		}
	}
	return nil
}

// filtersAddresses reports whether a program checks the group's outgoing packets.
func (c cgroup) filtersAddresses() bool {
	fd, err := unix.Open(c.dir(), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	query := struct {
		target, attachType, queryFlags, attachFlags uint32
		ids                                         uint64
		count                                       uint32
		_                                           [36]byte
	}{target: uint32(fd), attachType: unix.BPF_CGROUP_INET_EGRESS}
	_, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_QUERY, uintptr(unsafe.Pointer(&query)), unsafe.Sizeof(query))
	return errno == 0 && query.count > 0
}

// explain says so if the kernel killed anything for the memory limit.
func (c cgroup) explain(exit *control.Exit, limits plan.Limits) {
	if limits.Memory == 0 {
		return
	}
	events := c.fields("memory.events")
	for i := 0; i+1 < len(events); i += 2 {
		if events[i] != "oom_kill" || events[i+1] == "0" {
			continue
		}
		if exit.Status == launch.StatusKilled && (exit.Reason == control.ReasonExit || exit.Reason == control.ReasonKilled) {
			exit.Reason = control.ReasonMemory
		} else {
			exit.Notes = append(exit.Notes, fmt.Sprintf("the memory limit of %s was reached; processes killed for it: %s", text.Size(limits.Memory), events[i+1]))
		}
	}
}
