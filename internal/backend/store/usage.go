package store

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"sbx/internal/model/record"
)

// Measure fills in the figures that Find leaves out. adminDigest is that of the administrator's policy now.
func (s Store) Measure(records []record.Record, adminDigest string) {
	var children map[int][]process
	for i := range records {
		r := &records[i]
		log, _ := s.Log(*r, 0)
		r.Denials = countDenials(log)
		if r.State != record.Running || r.PID == 0 {
			continue
		}
		if children == nil {
			children = processTree()
		}
		r.Outdated = r.AdminDigest != adminDigest
		r.CPUUsec = readProcess(r.PID).cpuUsec // this includes the children that it has reaped
		for queue := children[r.PID]; len(queue) > 0; queue = append(queue[1:], children[queue[0].pid]...) {
			r.Memory += queue[0].memory
			r.CPUUsec += queue[0].cpuUsec
		}
	}
}

func countDenials(log []byte) (denials int) {
	for line := range bytes.Lines(log) {
		if !bytes.Contains(line, []byte(record.Deny)) {
			continue
		}
		if entries, _ := record.ParseLog(line); len(entries) == 1 && entries[0].Decision == record.Deny {
			denials += max(entries[0].Count, 1)
		}
	}
	return denials
}

// process is read from /proc, because not every sandbox has a cgroup of its own.
type process struct {
	pid, parent     int
	memory, cpuUsec uint64
}

func processTree() map[int][]process {
	children := map[int][]process{}
	entries, _ := names("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry); err == nil {
			p := readProcess(pid)
			children[p.parent] = append(children[p.parent], p)
		}
	}
	return children
}

func readProcess(pid int) process {
	const usecPerTick = 10000
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The name, which is the second field, may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	field := func(number int) (value uint64) { // as proc_pid_stat(5) counts them
		if number-3 < len(fields) {
			value, _ = strconv.ParseUint(fields[number-3], 10, 64)
		}
		return value
	}
	return process{
		pid: pid, parent: int(field(4)),
		memory:  field(24) * uint64(os.Getpagesize()),
		cpuUsec: (field(14) + field(15) + field(16) + field(17)) * usecPerTick,
	}
}
