package bwrap

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

// options runs the script with a bwrap that prints the options it is given.
func options(t *testing.T, p *plan.Plan) []string {
	t.Helper()
	cmd := exec.Command("bash", "-c", "bwrap() { cat <&9; }\n"+Script(p))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v:\n%s", err, Script(p))
	}
	return strings.Split(string(out), "\x00")
}

func has(all []string, words ...string) bool {
	return strings.Contains("\x00"+strings.Join(all, "\x00"), "\x00"+strings.Join(words, "\x00")+"\x00")
}

func TestSpecialCharactersAreQuoted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{
		"a", " ", "\n", "'", `"`, `\`, "$(exit 9)", "`exit 9`", "*", ")", "\x1b[2J", "\xff", "é", "\u202e", "!", "#",
	}
	for range 20 {
		word := "/"
		for range 8 {
			word += pieces[random.IntN(len(pieces))]
		}
		p := &plan.Plan{
			Project: plan.Project{Name: word, Dir: word},
			Command: plan.Command{Args: []string{word}, Env: []string{"SBX_TEST_VALUE=" + word}},
			Mounts:  []plan.Mount{{Kind: plan.Write, Source: word, Target: word, Origin: plan.Origin{File: word}}},
			Secrets: []plan.Secret{{Name: word}},
		}
		got := options(t, p)
		wanted := [][]string{{"--bind", word, word}, {"--setenv", "SBX_TEST_VALUE", word}, {"--chdir", word}}
		for _, want := range wanted {
			if !has(got, want...) {
				t.Errorf("%q is missing from %q", want, got)
			}
		}
		if script := Script(p); text.Block(script) != script {
			t.Errorf("%q leaves control characters in the script", word)
		}
	}
}

func TestOnlyModeHostHasANetwork(t *testing.T) {
	for _, mode := range []plan.Mode{plan.ModeNone, plan.ModeAllowlist, plan.ModeHost} {
		got := options(t, &plan.Plan{Network: plan.Network{Mode: mode}})
		if slices.Contains(got, "--unshare-net") == (mode == plan.ModeHost) {
			t.Errorf("mode %s: %q", mode, got)
		}
	}
}

func TestValuesOfTheCallerAreNotPrinted(t *testing.T) {
	t.Setenv("SBX_TEST_TOKEN", "passed-value")
	p := &plan.Plan{
		Command: plan.Command{Env: []string{"SBX_TEST_TOKEN=passed-value", "KEY=placeholder-value"}},
		Secrets: []plan.Secret{{Name: "KEY", As: plan.AsInject}},
	}
	if script := Script(p); strings.Contains(script, "-value") {
		t.Errorf("a value is printed:\n%s", script)
	}
	if got := options(t, p); !has(got, "--setenv", "SBX_TEST_TOKEN", "passed-value") {
		t.Errorf("the variable does not pass: %q", got)
	}
}

func TestMasksAndPinsDependOnTheMountBelowThem(t *testing.T) {
	dir := t.TempDir()
	err := errors.Join(
		os.WriteFile(dir+"/.env", nil, 0o600),
		os.MkdirAll(dir+"/.git/hooks", 0o700),
		os.Symlink("/etc", dir+"/link"),
	)
	if err != nil {
		t.Fatal(err)
	}
	got := options(t, &plan.Plan{Mounts: []plan.Mount{
		{Kind: plan.Write, Source: dir, Target: "/p"},
		{Kind: plan.Read, Source: dir, Target: "/r"},
		{Kind: plan.Mask, Target: "/p/.env"},
		{Kind: plan.Mask, Target: "/p/missing"},
		{Kind: plan.Pin, Target: "/p/.git"},
		{Kind: plan.Pin, Target: "/r/.git"},
		{Kind: plan.Redirect, Target: "/p/link"},
		{Kind: plan.Write, Source: "/copies/hooks", Target: "/p/.git/hooks", Origin: plan.Origin{File: "protect"}},
	}})
	if !has(got, "--ro-bind", "/dev/null", "/p/.env") || !has(got, "--ro-bind", dir+"/.git/hooks", "/p/.git/hooks") {
		t.Errorf("a file is not covered: %q", got)
	}
	if slices.Contains(got, "/p/missing") || slices.Contains(got, "/r/.git") || slices.Contains(got, "/p/link") {
		t.Errorf("a mount creates a file, makes one writable or follows a symlink: %q", got)
	}
}
