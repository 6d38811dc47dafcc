package layer

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func merge(copies *Copies, path string) error {
	_, err := copies.MergeConfig(path)
	return err
}

func heldConfig(t *testing.T, text string) (copies *Copies, host, copied string) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	host = dir + "/config"
	store := Store(dir + "/store")
	_, err = store.Make("runs")
	check(t, errors.Join(err, os.WriteFile(host, []byte(text), 0o600)))
	copies, err = OpenCopies(store)
	check(t, err)
	t.Cleanup(func() { check(t, copies.Close()) })
	folder, err := copies.HoldConfig(host)
	check(t, err)
	return copies, host, folder + "/" + ConfigName
}

func TestAnUpstreamReachesTheHostWithoutRewritingTheCopy(t *testing.T) {
	const (
		origin   = "[remote \"origin\"]\n\turl = /origin\n"
		mine     = "[remote \"mine\"]\n\turl = /mine\n"
		upstream = "[branch \"main\"]\n\tremote = origin\n\tmerge = refs/heads/main\n"
	)
	copies, host, copied := heldConfig(t, origin)
	check(t, errors.Join(os.WriteFile(copied, []byte(origin+mine+upstream), 0o600), merge(copies, host)))
	if !copies.holds(host, origin+upstream) || !copies.holds(copied, origin+mine+upstream) {
		t.Error("the host lacks the upstream, or the copy was written")
	}
	change, differs, err := copies.configChange(host)
	check(t, err)
	if !differs || change.Conflict || !copies.holds(copied, origin+upstream+mine) {
		t.Errorf("got %+v, or the copy is not in the host's order", change)
	}
}

func TestAMergeLosesNothingThatGitWritesMeanwhile(t *testing.T) {
	const keys = 100
	copies, host, copied := heldConfig(t, "[core]\n\tbare = false\n")
	done := make(chan error)
	for section, file := range map[string]string{"host": host, "sandbox": copied} {
		const loop = `for n in $(seq %d); do for try in $(seq 100); do git config -f "$0" %s.k$n v && break; done; done`
		script := fmt.Sprintf(loop, keys, section)
		go func() { done <- exec.Command("sh", "-c", script, file).Run() }()
	}
	for running := 2; running > 0; check(t, merge(copies, host)) {
		select {
		case err := <-done:
			check(t, err)
			running--
		default:
		}
	}
	for file, want := range map[string][2]int{host: {keys, 0}, copied: {keys, keys}} {
		list, err := exec.Command("git", "config", "-f", file, "--list").Output()
		check(t, err)
		got := [2]int{strings.Count(string(list), "host."), strings.Count(string(list), "sandbox.")}
		if got != want {
			t.Errorf("%s has %v host and sandbox keys, want %v", file, got, want)
		}
	}
}

func TestACopyThatCannotBeParsedChangesNothingOnTheHost(t *testing.T) {
	const (
		origin   = "[remote \"origin\"]\n\turl = /origin\n"
		upstream = "[branch \"main\"]\n\tremote = origin\n\tmerge = refs/heads/main\n"
	)
	for ending, want := range map[string]string{"": origin + upstream, "[broken": origin} {
		copies, host, copied := heldConfig(t, origin)
		check(t, errors.Join(os.WriteFile(copied, []byte(origin+upstream+ending), 0o600), merge(copies, host)))
		if !copies.holds(host, want) || !copies.holds(copied, want) {
			t.Errorf("with the ending %q, the host's file or the copy is not %q", ending, want)
		}
	}
}
