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

func standIn(t testing.TB) *bed.Server { return bed.NewHost(t, passed, keyed, forbidden).Serve(nil) }

func benchStart(t testing.TB) {
	server := standIn(t)
	enter := func(s *sandbox) *entrant { return s.checked(t, server).timed(t, "true") }
	daemon, rootless := enter(plainSbx(t, bed.Systemd)), enter(plainSbx(t, bed.Rootless))
	unit, unitWithKey := enter(systemdRun(t, false)), enter(systemdRun(t, true))
	bubble, byCodex, bySrt := enter(bwrap(t)), enter(codex(t)), enter(srt(t))
	race(*rounds, daemon, rootless, unit, unitWithKey, bubble, byCodex, bySrt)
	heading("Start to exit of `true`, ms")
	atMost(daemon, unit, 1.5)
	atMost(daemon, unitWithKey, 1)
	faster(daemon, bySrt, 6)
	atMost(rootless, bubble, 2.5)
	faster(rootless, byCodex, 5)
}

// benchFirstByte runs twice, since reading the system's roots takes curl longer than a rootless sandbox takes to start.
func benchFirstByte(t testing.TB) {
	server, u := standIn(t), bed.NewUser(t)
	sandboxes := []*sandbox{plainSbx(t, bed.Systemd).checked(t, server), plainSbx(t, bed.Rootless).checked(t, server), srt(t).checked(t, server)}
	alone := &sandbox{name: "curl alone", command: func(args ...string) *exec.Cmd { return u.Command(args[0], args[1:]...) }}
	for _, trust := range []struct {
		roots string
		flags []string
	}{{"the system's roots", nil}, {"one root", []string{"--cacert", bed.Authority}}} {
		enter := func(s *sandbox) *entrant { return firstByte(t, s, trust.flags) }
		daemon, rootless, bySrt, bare := enter(sandboxes[0]), enter(sandboxes[1]), enter(sandboxes[2]), enter(alone)
		race(*rounds, daemon, rootless, bySrt, bare)
		heading("Start to the first byte of an HTTPS reply to curl, with " + trust.roots + ", ms")
		faster(daemon, bySrt, 4)
		faster(rootless, bySrt, 8)
		control(bySrt, bare)
	}
}

func firstByte(t testing.TB, s *sandbox, flags []string) *entrant {
	return &entrant{name: s.name, measure: func() float64 {
		cmd := s.command(append([]string{"curl", "-fsN", "https://" + passed + "/"}, flags...)...)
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
	fmt.Print("\n| `verify`, ms | Target |\n|---|---|\n")
	for _, backend := range backends {
		u := project(user(t, backend), "bench").User
		e := timed(t, backend, func() *exec.Cmd { return u.Command("sbxctl", "verify", "--backend", backend, "bench") })
		race(*rounds/4, e)
		fmt.Printf("| %s | under 2,000 |\n", e)
	}
}

func benchExec(t testing.TB) {
	bubble := bwrap(t).timed(t, "true")
	var ours []*entrant
	for _, backend := range backends {
		u := user(t, backend)
		id := project(u, "bench").Detach("sleep", "infinity")
		ours = append(ours,
			timed(t, backend+", by id", func() *exec.Cmd { return u.Command("sbxctl", "exec", id, "true") }),
			timed(t, backend+", by project", func() *exec.Cmd { return u.Command("sbxctl", "exec", "bench", "true") }))
	}
	race(*rounds, append(ours, bubble)...)
	heading("`exec` of `true` in a running sandbox, ms")
	for _, e := range ours {
		atMost(e, bubble, 1)
	}
}
