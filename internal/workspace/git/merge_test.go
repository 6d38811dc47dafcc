package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sbx/internal/workspace/safefs"
)

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("git %q: %v", args, err)
	}
	return string(out)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func parse(t *testing.T, text string) *Config {
	t.Helper()
	config, err := ParseConfig(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return config
}

func TestTakeKeepsTheRestOfTheText(t *testing.T) {
	host := parse(t, "# mine\n[core]\n\teditor = vi\n\tpager = less\n[user] name = me")
	sandbox := parse(t, "[core]\n\teditor = ed\n\tfsmonitor = x\n")
	got := host.Take(sandbox, []Key{{Section: "core", Name: "editor"}, {Section: "user", Name: "name"}})
	if want := "# mine\n[core]\n\tpager = less\n[user]\n[core]\n\teditor = ed\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAnUpstreamOnAKnownRemoteIsCarried(t *testing.T) {
	const hostText = "[remote \"origin\"]\nurl = /a\n"
	host := parse(t, hostText)
	for added, carried := range map[string]bool{
		"[branch \"a/b\"]\nremote = origin\nmerge = refs/heads/a/b\n":                      true,
		"[branch \"a\"]\nremote = new\nmerge = refs/heads/a\n[remote \"new\"]\nurl = /b\n": false,
		"[branch \"a\"]\nremote = ext::sh\nmerge = refs/heads/a\n":                         false,
		"[branch \"a\"]\nremote = origin\nmerge = --upload-pack=x\n":                       false,
		"[branch \"a\"]\nremote = origin\nremote = /b\nmerge = refs/heads/a\n":             false,
		"[branch \"a\"]\npushremote = origin\n[core]\nfsmonitor = x\n":                     false,
	} {
		sandbox := parse(t, hostText+added)
		got := host.Take(sandbox, Upstreams(Differences(host, sandbox), sandbox, host))
		if (got != hostText) != carried {
			t.Errorf("%q gave %q", added, got)
		}
	}
}

func TestInertConfigNamesNoProgram(t *testing.T) {
	dir := t.TempDir()
	git(t, dir, "init", "-q")
	git(t, dir, "remote", "add", "origin", "https://example.com/a.git")
	if !Inert(safefs.Plain, dir+"/.git/config", dir+"/.git", "config") {
		t.Error("what git init and git remote add write is not inert")
	}
	for text, inert := range map[string]bool{
		"[core]\nworktree = ../../../sub":      true,
		"[core]\nworktree = ../../../..":       false,
		"[core]\nworktree = ../../hooks":       false,
		"[core]\nworktree = ../../../.vscode":  false,
		"[CORE]\nFsMonitor = x":                false,
		"[core \"fsmonitor\x00\"]\nbare = x":   false,
		"[core \"\"]\nbare = x":                false,
		"[core]\nworktree = ../../../a\tb":     false,
		"[include]\npath = x":                  false,
		"[remote \"a\"]\nurl = ext::sh":        false,
		"[remote \"a\"]\nuploadpack = x":       false,
		"[submodule \"a\"]\nupdate = !command": false,
		"[broken":                              false,
	} {
		if Inert(safefs.Plain, write(t, dir+"/config", text), dir+"/.git/modules/sub", "config") != inert {
			t.Errorf("%q: want inert = %t", text, inert)
		}
	}
}

// FuzzTake checks that a sandbox's file cannot smuggle in a setting along with the keys that are taken from it.
func FuzzTake(f *testing.F) {
	for _, host := range oddConfigs {
		f.Add(host.text, "top = 1\n[new]\nkey = 2\n"+host.text)
		f.Add(host.text, "[new]\nkey = 2\n")
		f.Add("[old]\nkey = 1", host.text)
	}
	f.Fuzz(func(t *testing.T, hostText, sandboxText string) {
		host, err := ParseConfig(hostText)
		sandbox, otherErr := ParseConfig(sandboxText)
		if err != nil || otherErr != nil {
			return
		}
		merged := parse(t, host.Take(sandbox, Differences(host, sandbox)))
		if left := Differences(merged, sandbox); len(left) > 0 {
			t.Errorf("%q still differs in %q", merged.Text, left)
		}
	})
}
