//go:build system

package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"sbx/tests/bed"
)

var pushMiB = flag.Int("push", 500, "MiB in a push of the group push")

// benchPush compares a push under a git rule with one through a host whose TLS is opened for an http block.
func benchPush(t testing.TB) {
	root, err := os.MkdirTemp("/srv", "forge") // on a real disk
	bed.Check(t, err)
	defer func() { bed.Check(t, os.RemoveAll(root)) }()
	bed.NewHost(t, allowedHost).Serve(bed.GitServer(root))
	const (
		opened  = `http "` + allowedHost + `" {}`
		bounded = `git "` + allowedHost + `" {
			push     = ["acme/*"]
			branches = ["agent/**"]
		}`
	)
	var peaks [][]string
	comparisons(fmt.Sprintf("A push of %d MiB, ms", *pushMiB))
	for _, backend := range backends {
		ours, other := newPusher(t, backend, root, bounded), newPusher(t, backend, root, opened)
		small := ours.push("small", "")
		interleave(1, small)
		before := ours.gatewayPeak()
		under := ours.push("large", "sbx, "+backend+", a `git` rule")
		without := other.push("large", "the same, opened without it")
		interleave(halfRounds(), under, without)
		atMost(under, without, 1.3)
		after := ours.gatewayPeak()
		const slack = 16 // what Go's heap may grow by before it settles
		peaks = append(peaks, []string{"sbx, " + backend, fmt.Sprintf("%.1f", before), fmt.Sprintf("%.1f", after),
			verdict(fmt.Sprintf("at most %d more", slack), after <= before+slack)})
	}
	printHeader("The gateway's peak memory, MiB", "After a tenth of that size", "After those pushes", "Target")
	for _, row := range peaks {
		printRow(row...)
	}
}

// pusher is a running sandbox with the branches small and large, whose contents cannot be compressed.
type pusher struct {
	t          testing.TB
	user       *bed.User
	id, remote string
}

func newPusher(t testing.TB, backend, root, block string) pusher {
	u := newUser(t, backend)
	p := u.Project("push", allowRule(allowedHost)+"network {\n"+block+"\n}")
	p.Outside(`git init -q; git config core.compression 0; git config core.bigFileThreshold 1m
		commit() {
			blob=$(head -c $2K /dev/urandom | git hash-object -w --stdin)
			tree=$(printf '100644 blob %s\tdata\n' $blob | git mktree)
			git branch $1 $(git -c user.name=a -c user.email=a@example.com commit-tree -m data $tree)
		}
		commit small $(($1 * 1024 / 10)); commit large $(($1 * 1024)); git repack -adq`, strconv.Itoa(*pushMiB)).OK()
	return pusher{t, u, p.With(noSnapshot).Detach("sleep", "infinity"), root + "/acme/" + u.Name}
}

// push measures a push to an empty repository.
func (p pusher) push(branch, name string) *series {
	return timed(p.t, name, func() *exec.Cmd {
		bed.Root(p.t).Sh(`rm -rf "$1"; git init -q --bare "$1"; git -C "$1" config receive.unpackLimit 1`,
			p.remote).OK()
		url := "https://" + allowedHost + "/acme/" + p.user.Name
		return p.user.Command("sbxctl", "exec", p.id, "git", "push", "-q", url, branch+":refs/heads/agent/a")
	})
}

var peakSize = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// gatewayPeak returns the largest resident size that the user's gateway has had, in MiB.
func (p pusher) gatewayPeak() float64 {
	pid := bed.Root(p.t).Run("pgrep", "-x", "-U", p.user.Name, "sbx-gateway").OK().Stdout
	status, err := os.ReadFile("/proc/" + strings.TrimSpace(pid) + "/status")
	bed.Check(p.t, err)
	kib, err := strconv.ParseFloat(string(peakSize.FindSubmatch(status)[1]), 64)
	bed.Check(p.t, err)
	return kib / 1024
}
