//go:build system

package main

import (
	"fmt"
	"io"
	"os/exec"
	"testing"
	"time"

	"sbx/tests/bed"
)

func benchStart(t testing.TB) {
	server := newServer(t)
	start := func(s *tool) *series { return s.checkSandboxes(t, server).startToExit(t) }
	ours := func(backend string) *series {
		return start(sbxIn("sbx, "+backend+withoutSnapshot, newProject(newUser(t, backend), "bench").With(noSnapshot)))
	}
	systemd, rootless := ours(bed.Systemd), ours(bed.Rootless)
	unit := start(hardenedUnit(t))
	unitWithCredential := start(hardenedUnitWithCredential(t))
	byBwrap := start(bwrap(t))
	byCodex := start(codex(t))
	bySrt := start(srt(t))
	interleave(*rounds, systemd, rootless, unit, unitWithCredential, byBwrap, byCodex, bySrt)

	comparisons("Start to exit of `true`, ms")
	timesFaster(systemd, bySrt, 5)
	timesFaster(rootless, byCodex, 3.5)
	compare(systemd, unit)
	compare(systemd, unitWithCredential)
	compare(rootless, byBwrap)
}

func benchExec(t testing.TB) {
	byBwrap := bwrap(t).startToExit(t)
	var ours []*series
	for _, backend := range backends {
		u := newUser(t, backend)
		id := newProject(u, "bench").Detach("sleep", "infinity")
		execIn := func(how, sandbox string) *series {
			return timed(t, "sbx, "+backend+", "+how, func() *exec.Cmd {
				return u.Command("sbxctl", "exec", sandbox, "true")
			})
		}
		ours = append(ours, execIn("by id", id), execIn("by project", "bench"))
	}
	interleave(*rounds, append(ours, byBwrap)...)

	comparisons("`exec` of `true` in a running sandbox, ms")
	for _, s := range ours {
		atMost(s, byBwrap, 1.5)
	}
}

func benchFirstByte(t testing.TB) {
	server := newServer(t)
	systemd := firstByte(t, sbx(t, bed.Systemd).checkSandboxes(t, server))
	rootless := firstByte(t, sbx(t, bed.Rootless).checkSandboxes(t, server))
	bySrt := firstByte(t, srt(t).checkSandboxes(t, server))
	direct := firstByte(t, noSandbox(t, "no sandbox"))
	interleave(halfRounds(), systemd, rootless, bySrt, direct)

	comparisons("Start to the first byte of an HTTPS reply to curl, ms")
	for _, other := range []*series{bySrt, direct} {
		compare(systemd, other)
		compare(rootless, other)
	}
}

func firstByte(t testing.TB, s *tool) *series {
	return &series{name: s.name, measure: func() float64 {
		cmd := s.command("curl", "-fsN", "https://"+allowedHost+"/")
		output, err := cmd.StdoutPipe()
		bed.Check(t, err)
		began := time.Now()
		bed.Check(t, cmd.Start())
		_, err = io.ReadFull(output, make([]byte, 1))
		took := milliseconds(began)
		bed.Check(t, err)
		_, _ = io.Copy(io.Discard, output)
		bed.Check(t, cmd.Wait())
		return took
	}}
}

func benchVerify(t testing.TB) {
	printHeader("`verify`, ms", "Median")
	for _, backend := range backends {
		u := newProject(newUser(t, backend), "bench").User
		verify := timed(t, "sbx, "+backend, func() *exec.Cmd {
			return u.Command("sbxctl", "verify", "--backend", backend, "bench")
		})
		interleave(halfRounds(), verify)
		printRow(verify.name, verify.summary())
	}
}

// benchPolicy has about 2,000 allowed hosts: first spread over 200 projects, then all in the project that starts.
func benchPolicy(t testing.TB) {
	comparisons("Start to exit of `true` with a large policy, ms")
	for _, backend := range backends {
		start := func(name string, ownHosts, hostsOfEachOther int) *series {
			u := newUser(t, backend)
			for n := range 199 {
				u.Project(fmt.Sprint("other", n), allowRule(hostNames(n, hostsOfEachOther)...))
			}
			// newProject adds two hosts.
			p := newProject(u, "bench", hostNames(199, ownHosts-2)...)
			return sbxIn(backend+", "+name, p).startToExit(t)
		}
		spread := start("200 projects of 10 hosts", 10, 10)
		inOne := start("200 projects, this one of 2,000 hosts", 2000, 1)
		small := sbxIn("1 project of 2 hosts", newProject(newUser(t, backend), "bench")).startToExit(t)
		interleave(halfRounds(), spread, inOne, small)
		compare(spread, small)
		compare(inOne, small)
	}
}

func hostNames(team, count int) (names []string) {
	for n := range count {
		names = append(names, fmt.Sprintf("host%d.team%d.example", n, team))
	}
	return names
}
