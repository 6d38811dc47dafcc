//go:build system

package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// fill commits files to the project: a hundred to a folder, and fifty folders to a folder.
func fill(p *bed.Project, files int) *bed.Project {
	p.Outside(`python3 - "$1" <<-'END'
		import os, sys
		for n in range(int(sys.argv[1])):
		    folder = f"pkg{n // 5000}/dir{n // 100 % 50}"
		    n % 100 or os.makedirs(folder)
		    open(f"{folder}/file{n}.txt", "w").close()
		END
		git add -A && git -c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm files && sync`, strconv.Itoa(files)).OK()
	return p
}

func benchFiles(t testing.TB) {
	heading("Start to exit of `true` in a large project, ms")
	for _, backend := range backends {
		u := user(t, backend)
		small, large := fill(project(u, "small"), 10), fill(project(u, "large"), 200_000)
		for _, flags := range [][]string{nil, {"--review"}} {
			with := backend + ", `--review`"
			if flags == nil {
				with = backend
			}
			few, many := sbx("10 files", small.With(flags...)).timed(t, "true"), sbx(with+", 200,000 files", large.With(flags...)).timed(t, "true")
			race(*rounds, few, many)
			atMost(many, few, 1.2)
		}
	}
}

func benchPolicy(t testing.TB) {
	heading("Start to exit of `true` under a large policy, ms")
	for _, backend := range backends {
		growPolicy(t, backend)
	}
}

func benchCrowd(t testing.TB) {
	heading("Start to exit of `true` beside other sandboxes, ms")
	for _, backend := range backends {
		growNeighbours(t, backend)
	}
}

// growPolicy spreads the 2,000 hosts over the projects, and then puts them all into the one that starts.
func growPolicy(t testing.TB, backend string) {
	enter := func(name string, own, each int) *entrant {
		u := user(t, backend)
		for n := range 199 {
			u.Project(fmt.Sprint("other", n), `network { allow = ["`+strings.Join(hosts(n, each), `", "`)+`"] }`)
		}
		return sbx(backend+", "+name, project(u, "bench", hosts(199, own)...)).timed(t, "true")
	}
	spread, heaped := enter("200 projects of 10 hosts", 8, 10), enter("200 projects, this one of 2,000 hosts", 1998, 1)
	one := sbx("1 project of 2 hosts", project(user(t, backend), "bench")).timed(t, "true")
	race(*rounds, one, spread, heaped)
	atMost(spread, one, 1.25)
	atMost(heaped, one, 1.25)
}

func hosts(group, count int) (names []string) {
	for n := range count {
		names = append(names, fmt.Sprintf("host%d.team%d.example", n, group))
	}
	return names
}

// growNeighbours cannot interleave single runs, so it goes back and forth five times.
func growNeighbours(t testing.TB, backend string) {
	p := project(user(t, backend), "bench")
	alone, crowded := sbx("none running", p).timed(t, "true"), sbx(backend+", 100 sandboxes running", p).timed(t, "true")
	for range 5 {
		race(*rounds/5, alone)
		ids := startIdle(t, []*bed.Project{p}, 100)
		race(*rounds/5, crowded)
		for _, id := range ids {
			p.User.Sbxctl("stop", id).OK()
		}
		awaitNoUnits(t)
	}
	atMost(crowded, alone, 1.25)
}

// benchWork times the work alone, in a sandbox that runs already.
func benchWork(t testing.TB) {
	bed.Need(t, "gcc")
	heading("Work inside against outside, ms")
	for _, backend := range backends {
		p := fill(project(user(t, backend), "large"), 200_000)
		for n := range 40 {
			p.Write(fmt.Sprintf("c/unit%d.c", n), fmt.Sprintf("#include <stdio.h>\n#include <stdlib.h>\nint f%d(char *s) { return printf(\"%%ld\", atol(s)); }\n", n))
		}
		id := p.Detach("sleep", "infinity")
		for _, work := range [][2]string{{"`git status`, 200,000 files", "git status --short"}, {"a C build", "cd c && gcc -O2 -shared -fPIC -o lib.so *.c"}} {
			enter := func(name string, prefix ...string) *entrant {
				return &entrant{name: name, measure: func() float64 {
					cmd := p.User.Command("env", append(prefix, "bash", "-ec", "TIMEFORMAT=%R; time { "+work[1]+"; } > /dev/null")...)
					return ownSeconds(t, cmd, p.Dir) * 1000
				}}
			}
			inside, outside, again := enter(backend+", "+work[0], "sbxctl", "exec", id), enter("outside"), enter("outside again")
			race(*rounds/2, inside, outside, again)
			atMost(inside, outside, 1.05)
			control(again, outside)
		}
	}
}

func ownSeconds(t testing.TB, cmd *exec.Cmd, dir string) (seconds float64) {
	cmd.Dir = dir
	_, err := fmt.Sscan(bed.Run(t, cmd).OK().Stderr, &seconds)
	bed.Check(t, err)
	return seconds
}
