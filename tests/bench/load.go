//go:build system

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sbx/tests/bed"
)

// benchLoad shows that many concurrent starts all succeed, and that many starts in a row leak nothing.
func benchLoad(t testing.TB) {
	newServer(t)
	printHeader("Load", "Result")
	for _, backend := range backends {
		startConcurrently(t, backend)
	}
	startInARow(t)
}

func startConcurrently(t testing.TB, backend string) {
	report := func(what string, began time.Time) {
		result := fmt.Sprintf("no failure, %.1f s", time.Since(began).Seconds())
		printRow(fmt.Sprintf("%s: %d %s", backend, *sandboxes, what), result)
	}
	var projects []*bed.Project
	for range 3 {
		projects = append(projects, newProject(newUser(t, backend), "bench"))
	}
	began := time.Now()
	ids := startIdle(t, projects)
	report("sandboxes of 3 users, started at once, each then resolving a name", began)
	stopIdle(t, projects, ids)

	began = time.Now()
	const request = `curl -fsS -H "X-Api-Key: $KEY" https://` + keyedHost
	var runs []*bed.Process
	for range *sandboxes {
		runs = append(runs, bed.Begin(t, projects[0].Command("sh", "-c", request)))
	}
	for _, run := range runs {
		run.Wait().OK().Has(shortReply)
	}
	report("starts of one project at once, each making a request with a key", began)
	waitForNoUnits(t)
}

// startInARow compares sbxd before and after many starts. Counting goroutines restarts sbxd, and a Go program's heap
// starts below its working size, so some starts warm it up again before its memory is read.
func startInARow(t testing.TB) {
	start := sbx(t, bed.Systemd).startToExit(t)
	inARow := func(count int) *series {
		measured := &series{}
		for range count {
			measured.values = append(measured.values, start.measure())
		}
		return measured
	}
	batch := (*sandboxes + 1) / 2
	goroutinesBefore := countGoroutines(t)
	inARow(batch)
	before := resources(t)
	first := inARow(batch)
	inARow(2 * batch)
	last := inARow(batch)
	after := resources(t)
	goroutinesAfter := countGoroutines(t)

	title := fmt.Sprintf("before %d starts in a row", 4*batch)
	printRow(title, fmt.Sprintf("%s, %d goroutines", before, goroutinesBefore))
	printRow("after them", fmt.Sprintf("%s, %d goroutines", after, goroutinesAfter))
	times := fmt.Sprintf("the first %d: %s; the last %[1]d: %[3]s", batch, first.summary(), last.summary())
	printRow("their start to exit, ms", times+"; ratio "+formatRatio(last, first))
}

// resources describes what a leak would use up, on the host and in sbxd.
func resources(t testing.TB) string {
	waitForNoUnits(t)
	return bed.Root(t).Sh(`pid=$(systemctl show -P MainPID sbxd)
		mounts=$(wc -l < /proc/1/mountinfo)
		units=$(systemctl list-units --all --no-legend | wc -l)
		memory=$(awk '/RssAnon/ { printf "%.1f", $2 / 1024 }' /proc/$pid/status)
		echo "$mounts mounts, $units units; sbxd has $memory MiB, $(ls /proc/$pid/fd | wc -l) descriptors"`).OK().Out()
}

// countGoroutines ends sbxd with SIGQUIT and counts the goroutines in its dump, except for the runtime's own.
func countGoroutines(t testing.TB) int {
	waitForNoUnits(t)
	dump := bed.Root(t).Sh(`busctl call io.sbx.Manager1 /io/sbx/Manager1 io.sbx.Manager1 List > /dev/null
		run=$(systemctl show -P InvocationID sbxd)
		kill -QUIT "$(systemctl show -P MainPID sbxd)"
		until journalctl -o cat "_SYSTEMD_INVOCATION_ID=$run" | grep -qE '^(rip|pc) '; do sleep 0.1; done
		sleep 2
		journalctl -o cat "_SYSTEMD_INVOCATION_ID=$run"`).OK().Stdout
	return 1 + strings.Count(dump, "\ncreated by ") - strings.Count(dump, "\ncreated by runtime")
}
