//go:build system

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// milestone is a moment of a start that shows from outside: the nth time that something is done to a file.
type milestone struct {
	title, path string
	event       uint64
	nth         int
}

const (
	executed = unix.FAN_OPEN_EXEC
	opened   = unix.FAN_OPEN | unix.FAN_EVENT_ON_CHILD
	sbxInit  = "/usr/libexec/sbx/sbx-init"
	program  = "/usr/bin/true"
)

func milestones(p *bed.Project) []milestone {
	return []milestone{
		{"sbxctl is executed", "/usr/bin/sbxctl", executed, 1},
		{"it has booted, and reads the policy", p.PolicyFile(), opened, 1},
		{"the plan is made and checked; the backend writes the record", runs.RecordsDir(p.User), opened, 1},
		{"systemd writes the unit", "/run/systemd/transient", opened, 1},
		{"the keeper is executed", sbxInit, executed, 1},
		{"PID 1 is executed", sbxInit, executed, 2},
		{"PID 1 makes its last mounts", "/etc/ssl/certs/ca-certificates.crt", opened, 1},
		{"**the command is executed**", program, executed, 1},
		{"it has ended", program, unix.FAN_CLOSE_NOWRITE, 1},
	}
}

// benchTimeline needs no help from the programs, so it shows the very ones that are released.
func benchTimeline(t testing.TB) {
	var titles []string
	columns := make([]map[string]*entrant, len(backends))
	for i, backend := range backends {
		p := project(user(t, backend), "bench")
		p.Start(program).OK()
		titles, columns[i] = nil, map[string]*entrant{}
		for _, m := range append(milestones(p), milestone{title: exited}) {
			titles, columns[i][m.title] = append(titles, m.title), &entrant{}
		}
		for range *rounds {
			time.Sleep(settle)
			for title, at := range observe(t, p) {
				columns[i][title].values = append(columns[i][title].values, at)
			}
		}
	}
	fmt.Print("\n| One start of `true`, ms | systemd | rootless |\n|---|---|---|\n")
	for _, title := range titles {
		fmt.Printf("| %s |", title)
		for _, column := range columns {
			if e := column[title]; len(e.values) > *rounds/2 {
				fmt.Printf(" %.1f", e.median())
			}
			fmt.Print(" |")
		}
		fmt.Println()
	}
}

const exited = "the project is swept, and sbxctl has exited"

// observe runs one start, and returns when each milestone came, counted from the first.
func observe(t testing.TB, p *bed.Project) map[string]float64 {
	wanted := milestones(p)
	var watches []unix.PollFd
	for _, m := range wanted {
		fd, err := unix.FanotifyInit(unix.FAN_CLOEXEC|unix.FAN_NONBLOCK, unix.O_RDONLY|unix.O_CLOEXEC)
		bed.Check(t, err)
		defer unix.Close(fd)
		bed.Check(t, unix.FanotifyMark(fd, unix.FAN_MARK_ADD, m.event, unix.AT_FDCWD, m.path))
		watches = append(watches, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	stop, heard := make(chan struct{}), make(chan [][]time.Time)
	go func() { heard <- listen(watches, stop) }()
	output, err := p.Command(program).CombinedOutput()
	ended := time.Now()
	close(stop)
	times := <-heard
	if err != nil || len(times[0]) == 0 {
		t.Fatalf("cannot follow a start: %v\n%s", err, output)
	}
	since := func(at time.Time) float64 { return float64(at.Sub(times[0][0]).Microseconds()) / 1000 }
	found := map[string]float64{exited: since(ended)}
	for i, m := range wanted {
		if len(times[i]) >= m.nth {
			found[m.title] = since(times[i][m.nth-1])
		}
	}
	return found
}

// listen notes when each watch hears of something. Its thread goes before the start's, which keep both cores busy.
func listen(watches []unix.PollFd, stop <-chan struct{}) [][]time.Time {
	runtime.LockOSThread()
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), -20)
	times := make([][]time.Time, len(watches))
	for {
		select {
		case <-stop:
			return times
		default:
		}
		if _, err := unix.Poll(watches, 10); errors.Is(err, unix.EINTR) {
			continue
		}
		now := time.Now()
		for i, watch := range watches {
			if watch.Revents != 0 && consume(int(watch.Fd)) {
				times[i] = append(times[i], now)
			}
		}
	}
}

// consume takes one event, and closes the file that comes with it.
func consume(watch int) bool {
	var event unix.FanotifyEventMetadata
	data := make([]byte, unix.FAN_EVENT_METADATA_LEN)
	if n, _ := unix.Read(watch, data); n != len(data) {
		return false
	}
	_, _ = binary.Decode(data, binary.NativeEndian, &event)
	unix.Close(int(event.Fd))
	return true
}
