//go:build system

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"sbx/tests/bed"
)

// route is one way to reach the server, with a client that is already running.
type route struct {
	name    string
	t       testing.TB
	jobs    *json.Encoder
	results *json.Decoder
	// downloadMiB is the size of a download.
	downloadMiB int
}

// benchNetwork compares the gateway with a direct connection, a bare relay and srt's proxy.
func benchNetwork(t testing.TB) {
	server := newServer(t)
	bed.Begin(t, bed.Root(t).Command(self(t), relayRole, server.Addr)).WaitFor("listening")
	systemd := newRoute(t, sbx(t, bed.Systemd).checkSandboxes(t, server))
	rootless := newRoute(t, sbx(t, bed.Rootless).checkSandboxes(t, server))
	direct := newRoute(t, noSandbox(t, "direct"))
	relay := newRoute(t, noSandbox(t, "bare relay"), relayAddress)
	bySrt := newRoute(t, srt(t).checkSandboxes(t, server))
	bySrt.downloadMiB /= 8 // A full download through srt would take most of the group's time.

	// table compares both backends with each other route. Only the rows for the first can have a target.
	table := func(title string, rounds int, measure func(*route) float64, first func(a, b *series), others ...*route) {
		var all []*series
		for _, r := range append([]*route{systemd, rootless}, others...) {
			all = append(all, &series{name: r.name, measure: func() float64 { return measure(r) }})
		}
		interleave(rounds, all...)
		comparisons(title)
		row := first
		for _, other := range all[2:] {
			row(all[0], other)
			row(all[1], other)
			row = compare
		}
	}
	target := func(ours, relay *series) { atLeast(ours, relay, 0.9) }
	table("Download over HTTPS, MiB/s", *rounds, download("https"), target, relay, direct, bySrt)
	table("Download over HTTP, MiB/s", halfRounds(), download("http"), compare, relay, direct, bySrt)

	connect := latency(job{URL: "http://" + allowedHost + "/", Times: 50, NewConnections: true})
	table("A new connection and one HTTP request, µs", halfRounds(), connect, compare, relay, direct, bySrt)
	http1 := latency(job{URL: "https://" + keyedHost + "/", Times: 200})
	table("A request with a key on an open HTTP/1.1 connection, µs", halfRounds(), http1, compare, direct)
	http2 := latency(job{URL: "https://" + keyedHost + "/", Times: 200, HTTP2: true})
	table("A request with a key on an open HTTP/2 connection, µs", halfRounds(), http2, compare, direct)
}

// download measures MiB per second.
func download(scheme string) func(*route) float64 {
	return func(r *route) float64 {
		url := fmt.Sprintf("%s://%s/%d", scheme, allowedHost, r.downloadMiB)
		return float64(r.downloadMiB) / r.seconds(job{URL: url, Times: 1})
	}
}

// latency measures microseconds per request.
func latency(j job) func(*route) float64 {
	return func(r *route) float64 { return 1e6 * r.seconds(j) }
}

// self returns the path of this program. It is under /opt, where every sandbox can see it.
func self(t testing.TB) string {
	program, err := os.Executable()
	bed.Check(t, err)
	return program
}

func newRoute(t testing.TB, s *tool, clientArgs ...string) *route {
	cmd := s.command(append([]string{self(t), clientRole}, clientArgs...)...)
	jobs, err := cmd.StdinPipe()
	bed.Check(t, err)
	results, err := cmd.StdoutPipe()
	bed.Check(t, err)
	cmd.Stderr = os.Stderr
	bed.Begin(t, cmd)
	return &route{name: s.name, t: t, jobs: json.NewEncoder(jobs), results: json.NewDecoder(results), downloadMiB: 256}
}

// seconds has the client do a job, and returns the median time of its requests.
func (r *route) seconds(j job) float64 {
	var res result
	bed.Check(r.t, r.jobs.Encode(j))
	bed.Check(r.t, r.results.Decode(&res))
	if res.Error != "" {
		r.t.Fatalf("%s: %s", r.name, res.Error)
	}
	return res.Seconds
}
