//go:build system

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"sbx/tests/bed"
)

// contestant is one way to the server.
type contestant struct {
	name string
	t    testing.TB
	user *bed.User
	// command prepares a program to run that way.
	command func(args ...string) *exec.Cmd

	jobs     *json.Encoder
	outcomes *json.Decoder
}

func unconfined(t testing.TB, name string) *contestant {
	u := bed.NewUser(t)
	u.Env = []string{"KEY=" + key}
	return &contestant{name: name, t: t, user: u, command: func(args ...string) *exec.Cmd { return u.Command(args[0], args[1:]...) }}
}

func sbx(t testing.TB, backend string) *contestant {
	u := bed.NewUser(t)
	u.Backend = backend
	p := u.Project("bench", fmt.Sprintf("network { allow = [%q, %q] }\nsecret \"KEY\" {\n hosts = [%[2]q]\n header = \"X-Api-Key\"\n}", passed, keyed))
	p.SetSecret("KEY", key)
	return &contestant{name: "sbx, " + backend, t: t, user: u, command: p.Command}
}

func srt(t testing.TB) *contestant {
	u := bed.NewUser(t)
	settings := u.Write("srt.json", fmt.Sprintf(`{"network": {"allowedDomains": [%q], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`, passed))
	return &contestant{name: "srt", t: t, user: u, command: func(args ...string) *exec.Cmd {
		cmd := u.Command("srt", append([]string{"--settings", settings, "--"}, args...)...)
		cmd.Dir = u.Mkdir("project")
		return cmd
	}}
}

// checkSandboxes ends the benchmark unless the contestant keeps a program from other hosts and from the user's home.
func (c *contestant) checkSandboxes(server string) {
	script := bed.Root(c.t).Write("/opt/bed/check-sandbox", fmt.Sprintf(`#!/bin/sh
		curl -fsS http://%s/0 && ! curl -fs http://%s/0 && ! curl -fs --noproxy '*' http://%s/0 || exit 1
		touch %s/escaped || true`, passed, forbidden, server, c.user.Home))
	if bed.Run(c.t, c.command(script)).OK(); c.user.Exists("escaped") {
		c.t.Fatalf("%s let a program write to the home", c.name)
	}
}

func (c *contestant) startWorker(args ...string) {
	cmd := c.command(append([]string{self, "work"}, args...)...)
	jobs, err := cmd.StdinPipe()
	bed.Check(c.t, err)
	outcomes, err := cmd.StdoutPipe()
	bed.Check(c.t, err)
	cmd.Stderr = os.Stderr
	bed.Begin(c.t, cmd)
	c.jobs, c.outcomes = json.NewEncoder(jobs), json.NewDecoder(outcomes)
}

func (c *contestant) seconds(j job) float64 {
	var result outcome
	bed.Check(c.t, c.jobs.Encode(j))
	if bed.Check(c.t, c.outcomes.Decode(&result)); result.Error != "" {
		c.t.Fatalf("%s: %s", c.name, result.Error)
	}
	return result.Seconds
}

// freshMemory returns a field of smaps_rollup in MiB, by program, of a sandbox that has looked up one name and then idled for a second.
// No other sandbox may run, since shared pages would be divided between them.
func (c *contestant) freshMemory(field string) map[string]float64 {
	cmd := c.command("sh", "-c", "getent hosts "+passed+"; echo idle; exec cat")
	input, err := cmd.StdinPipe()
	bed.Check(c.t, err)
	sandbox := bed.Begin(c.t, cmd).WaitFor("idle")
	time.Sleep(time.Second)
	sizes := map[string]float64{}
	for line := range strings.Lines(bed.Root(c.t).Run("ps", "-o", "pid=,comm=", "-U", c.user.Name).OK().Stdout) {
		pid, program, _ := strings.Cut(strings.TrimSpace(line), " ")
		rollup, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
		if pss := regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(rollup); pss != nil && program != "cat" {
			kib, _ := strconv.ParseFloat(string(pss[1]), 64)
			sizes[program] += kib / 1024
			sizes[allPrograms] += kib / 1024
		}
	}
	input.Close()
	sandbox.Wait().OK()
	return sizes
}

const allPrograms = "all"
