//go:build system

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"sbx/tests/bed"
)

const (
	smallProject = 2000
	// fileSize is the size of each file of this group's projects, in bytes.
	fileSize = 2000
	// slowRounds is the number of measurements of a row that writes a whole project each time.
	slowRounds = 3
)

// benchSnapshot measures what it costs to record a project, and to apply a large layer.
func benchSnapshot(t testing.TB) {
	u := newUser(t, bed.Systemd)
	small := addFiles(newProject(u, "small"), smallProject, fileSize)
	large := addFiles(newProject(u, "large"), *files, fileSize)
	for _, p := range []*bed.Project{small, large} {
		p.Outside(`git repack -adq; sync --file-system .`).OK() // as in a clone
	}
	startWithSnapshots(t, small)
	startWithUnchangedFiles(t, large, small)
	storeGrowth(t, large, small)
	writeEverything(t, large)
}

func startWithSnapshots(t testing.TB, small *bed.Project) {
	server := newServer(t)
	peer := srt(t).checkSandboxes(t, server)
	bed.Root(t).Sh(`cp -a "$1"/. "$2"; chown -R "$3": "$2"`, small.Dir, peer.dir, peer.user.Name).OK()
	bySrt := peer.startToExit(t)
	var ours []*series
	for _, backend := range backends {
		ours = append(ours, sbxIn("sbx, "+backend, onBackend(t, small, backend)).startToExit(t))
	}
	interleave(*rounds, append(ours, bySrt)...)

	comparisons(fmt.Sprintf("Start to exit of `true` with snapshots, %d files, ms", smallProject))
	for _, s := range ours {
		timesFaster(s, bySrt, 4)
	}
}

func startWithUnchangedFiles(t testing.TB, large, small *bed.Project) {
	comparisons(fmt.Sprintf("Start to exit of `true`, %d unchanged files, ms", *files))
	for _, backend := range backends {
		start := func(name string, p *bed.Project, flags ...string) *series {
			return sbxIn(name, onBackend(t, p, backend).With(flags...)).startToExit(t)
		}
		smallName := fmt.Sprintf("%d files", smallProject)
		inLarge, inSmall := start(backend, large), start(smallName, small)
		inLargeWithout := start(backend+withoutSnapshot, large, noSnapshot)
		inSmallWithout := start(smallName+withoutSnapshot, small, noSnapshot)
		status := timed(t, "`git status`", func() *exec.Cmd {
			return large.User.Command("git", "-C", large.Dir, "status", "--short")
		})
		interleave(halfRounds(), inLarge, inSmall, inLargeWithout, inSmallWithout, status)

		added := &series{name: fmt.Sprintf("%s, less the time with %s", backend, smallName)}
		for _, value := range inLarge.values {
			added.values = append(added.values, value-inSmall.median())
		}
		compare(inLarge, inSmall)
		atMost(added, status, 2.5)
		atMost(inLargeWithout, inSmallWithout, 2)
	}
}

// stateOf is the folder that has a project's snapshots, trash and layers.
func stateOf(p *bed.Project) string {
	return p.User.Path(".local/state/sbx/projects/" + p.Name + "/review")
}

func diskKiB(t testing.TB, dir string) (kib float64) {
	_, err := fmt.Sscan(bed.Root(t).Run("du", "-sk", dir).OK().Stdout, &kib)
	bed.Check(t, err)
	return kib
}

// storeGrowth changes a file in another folder each time, so that the runs share no listing.
func storeGrowth(t testing.TB, large, small *bed.Project) {
	printHeader("Ten runs that each change one file", "The store grows, KiB", "Project, KiB", "Share", "Target")
	for _, p := range []*bed.Project{large, small} {
		p.Start("true").OK()
		before := diskKiB(t, stateOf(p))
		for n := range 10 {
			p.Sh(`folders=(pkg*/dir*); files=("${folders[$1 % ${#folders[@]}]}"/*); echo "$1" >> "${files[0]}"`,
				strconv.Itoa(n)).OK().Has("1 file changed")
		}
		grown, size := diskKiB(t, stateOf(p))-before, diskKiB(t, p.Dir)
		printRow("the "+p.Name+" project", fmt.Sprintf("%.0f", grown), fmt.Sprintf("%.0f", size),
			fmt.Sprintf("%.2f%%", 100*grown/size), verdict("under 1%", grown < size/100))
	}
}

// writeEverything compares a first snapshot, and the apply of half as many new files, with copying those files.
func writeEverything(t testing.TB, large *bed.Project) {
	u := large.User
	source := addFiles(newProject(u, "source"), *files/2, fileSize)
	bed.Check(t, os.RemoveAll(source.Path(".git")))
	target := newProject(u, "target").With("--review", "--read", source.Dir)
	copyOf := func(p *bed.Project) *series {
		took, _ := afterPreparing(t, "`cp -a`", func() *exec.Cmd {
			bed.Check(t, os.RemoveAll(u.Path("copy")))
			return u.Command("cp", "-a", p.Dir, u.Path("copy"))
		})
		return took
	}
	first, firstMemory := afterPreparing(t, fmt.Sprintf("a first start, %d files", *files), func() *exec.Cmd {
		bed.Check(t, os.RemoveAll(stateOf(large)))
		return large.Command("true")
	})
	apply, applyMemory := afterPreparing(t, fmt.Sprintf("`apply` of %d files", *files/2), func() *exec.Cmd {
		target.Outside(`rm -rf pkg*`).OK()
		target.Sh(`cp -r "$1"/. .`, source.Dir).OK()
		return u.Command("sbxctl", "apply", target.Name)
	})
	copyLarge, copySource := copyOf(large), copyOf(source)
	interleave(min(*rounds, slowRounds), first, copyLarge, apply, copySource)

	comparisons("Writing every file, ms")
	atMost(first, copyLarge, 3)
	atMost(apply, copySource, 3)
	targets("sbxctl's peak resident memory, MiB")
	belowLimit(firstMemory, "under", 150)
	belowLimit(applyMemory, "under", 150)
}

// afterPreparing times the command that prepare returns, once the disk has caught up. Each measurement also adds the
// command's peak memory to the second series.
func afterPreparing(t testing.TB, name string, prepare func() *exec.Cmd) (took, memory *series) {
	var cmd *exec.Cmd
	run := timed(t, name, func() *exec.Cmd { return cmd })
	memory = &series{name: name}
	return &series{name: name, measure: func() float64 {
		cmd = prepare()
		bed.Root(t).Run("sync", "--file-system", "/home").OK()
		value := run.measure()
		if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
			memory.values = append(memory.values, float64(usage.Maxrss)/1024)
		}
		return value
	}}, memory
}
