//go:build system

package live_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

var (
	seeds     = flag.Uint64("seeds", 8, "how many random scripts to try; odd seeds run on the rootless backend")
	firstSeed = flag.Uint64("seed", 0, "the first seed")
	controls  = flag.Uint64("controls", 2, "how many random scripts to try with no sandbox")
)

const steps = 14

func TestGitGivesTheSameResultsWithAndWithoutSbx(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			if (seed%2 == 1) == (u.Backend == bed.Rootless) {
				t.Run(fmt.Sprint(seed), func(t *testing.T) { compare(t, u.In(t), seed) })
			}
		}
	})
}

// The control: two checkouts agree if neither has a sandbox, so any difference above comes from sbx.
func TestGitGivesTheSameResultsTwice(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	for seed := *firstSeed; seed < *firstSeed+*controls; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { compare(t, u.In(t), seed) })
	}
}

// comparison runs one script in a project and in the model. A user without a backend gets no sandbox.
type comparison struct {
	t       *testing.T
	project *bed.Project
	box     sandbox
	model   *model
	// seen is the last output of look in the model.
	seen        string
	story       strings.Builder
	holdsConfig bool
	// lapsed lists the folders that have lost their private copies.
	lapsed []string
}

func compare(t *testing.T, u *bed.User, seed uint64) {
	kind := formats[seed/2%uint64(len(formats))]
	if !u.Exists("templates/"+kind.name) && kind.name == "reftable" && !hasReftable(u) {
		kind = formats[0]
	}
	if !u.Exists("templates/" + kind.name) {
		u.Write(".gitconfig", gitconfig)
		u.Sh(prepare, kind.name, kind.flags, kind.command).OK()
	}
	p := u.Project(fmt.Sprint("seed", seed), runs.Offline+"\n"+`filesystem { read = ["~/remotes"] }`)
	plain := &bed.Project{Dir: u.Mkdir(p.Dir + "-model"), User: u}
	u.Sh(`for dir in "${@:2}"; do cp -a ~/templates/"$1"/. "$dir"; git -C "$dir" update-index -q --refresh; done`,
		kind.name, p.Dir, plain.Dir).OK()
	c := &comparison{t: t, project: p, model: newModel(t, plain, u.Backend)}
	c.model.index = parseIndex(plain.Outside(`git ls-files --stage`).OK().Stdout)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("--seed=%d --seeds=1, format %s, in %s:\n%s", seed, kind.name, p.Dir, &c.story)
			u.Sbxctl("stop", p.Name)
		} else {
			u.Run("rm", "-rf", p.Dir, plain.Dir).OK()
		}
		bed.Check(t, os.Rename(p.PolicyFile(), p.Dir+".hcl"))
	})
	if u.Backend != "" {
		c.box = start(p)
	}
	r := rand.New(rand.NewPCG(seed, 0))
	for number := range steps {
		where := []side{onHost, inside}[(uint64(number)+seed/8)%2]
		c.step(number, where, nextStep(r, number, where, c.seen))
	}
	if u.Backend != "" {
		c.finish()
	}
}

func hasReftable(u *bed.User) bool {
	return strings.Contains(u.Sh(`git init -h`).Stdout, "ref-format")
}

// step runs a command on one side. The sides take turns, so both look at every state: one after a step, and the other
// before the next.
func (c *comparison) step(number int, where side, command string) {
	const prelude, separator = environment + look + "set +e\n", "\n--\n"
	const next = `; printf '\n--\n'; `
	fmt.Fprintf(&c.story, "%2d %-8s %s\n", number, where+":", command)
	c.holdsConfig = c.holdsConfig || where == inside && command == addSubmodule
	script := "{ " + command + `; } >&2; echo "exit status $?"; git show-ref --head` + next + "look"

	first := `printf %s "$1"`
	if c.model.show(where) || c.seen == "" {
		first = "git update-index -q --refresh >&2; look"
	}
	plain := c.model.dir.Outside(prelude+first+next+script+next+"git ls-files --stage", c.seen).OK()
	want := strings.Split(plain.Stdout, separator)
	c.seen = want[2]
	before := c.model.index
	c.model.record(where, parseIndex(want[3]))

	var result bed.Result
	if where == inside && c.box.id != "" {
		result = c.box.run(prelude + "look" + next + script).OK()
	} else {
		result = c.project.Outside(prelude + "look" + next + script).OK()
	}
	got := strings.Split(result.Stdout, separator)
	for i, what := range []string{"the view before", "the exit status or refs of", "the view after"} {
		if got[i] != want[i] {
			c.t.Fatalf("%s step %d (%s) differs\nonly with sbx:\n%sonly without:\n%s"+
				"output with sbx:\n%soutput without:\n%s", what, number, where,
				linesOnlyIn(got[i], want[i]), linesOnlyIn(want[i], got[i]), result.Stderr, plain.Stderr)
		}
	}
	actual := workTree(c.t, c.project)
	if where == inside {
		c.model.allowKnown(actual, before)
	}
	if where == inside && stashes.MatchString(command) {
		c.model.allowStaged(actual)
	}
	sameTree(c.t, fmt.Sprint("after step ", number, ", the host's tree"), actual, c.model.views[onHost])
	if where == onHost && rewrites.MatchString(command) {
		for _, path := range c.model.held() {
			c.allowRewrite(path)
		}
	}
	if where == onHost && strings.HasPrefix(command, "git ") {
		c.noteCopies()
	}
}

var (
	// stashes matches the commands that may apply a stash, as a merge does when it fails.
	stashes = regexp.MustCompile(`stash pop|git merge -q|--no-rebase`)
	// rewrites matches the commands that may write a file again with the content that it had.
	rewrites = regexp.MustCompile(`rebase|reset|restore|checkout|stash|switch -qf|git merge`)
)

// noteCopies follows which folders have a private copy. One that the host removes may come back without.
func (c *comparison) noteCopies() {
	const script = `for dir in .claude .husky; do if mountpoint -q $dir; then echo $dir; fi; done`
	if c.box.id == "" {
		return
	}
	now := strings.Fields(c.box.run(script).OK().Stdout)
	for _, folder := range c.model.copied {
		if !slices.Contains(now, folder) {
			c.lapsed = append(c.lapsed, folder)
		}
	}
	c.model.setCopied(now)
}

// allowRewrite handles a held file that the host may have written without changing it. If it has, the sandbox gets
// the host's version, as it would without sbx.
func (c *comparison) allowRewrite(path string) {
	hosts := c.model.views[onHost][path]
	seen := c.box.run(`[ -e "$1" ] || exit 0
		if [ -x "$1" ]; then printf 100755; else printf 100644; fi; cat "$1"`, path)
	if seen.Stdout == hosts.mode+hosts.data {
		c.model.views[inside].set(path, hosts)
	}
}

// finish ends the run. What was held must be missing from the host, be named, and be all that apply has to offer.
func (c *comparison) finish() {
	p, u := c.project, c.project.User
	fmt.Fprintln(&c.story, "   stop")
	stopped := c.box.stop()
	actual := readTree(c.t, p.Dir, ".git")
	sameTree(c.t, "after the run, the host's tree", actual, c.model.afterTheRun(actual))
	if held := differences(actual, c.model.views[inside]); len(held) > 0 {
		fmt.Fprintln(&c.story, "   apply", held)
		stopped.Has("sbxctl diff")
		u.Sbxctl(append([]string{"apply", c.box.id}, held...)...).OK()
		sameTree(c.t, "after apply, the host's tree", readTree(c.t, p.Dir, ".git"), c.model.views[inside])
	}
	c.model.show(inside)
	const final = look + "look none; git show-ref --head"
	p.Outside(final).Prints(c.model.dir.Outside(final).OK().Out())
	for line := range strings.Lines(u.Sbxctl("diff", c.box.id).OK().Stdout) {
		_, path, isFile := strings.Cut(line, "diff --git a/")
		// What was held in a folder that the host has removed stays held.
		if isFile && !below(path, c.lapsed) && (!c.holdsConfig || !strings.HasPrefix(path, ".git/config ")) {
			c.t.Fatalf("more is held than the sandbox changed:\n%s", u.Sbxctl("diff", c.box.id).Stdout)
		}
	}
}

func linesOnlyIn(text, other string) string {
	var only strings.Builder
	for line := range strings.Lines(text) {
		if !strings.Contains("\n"+other, "\n"+line) {
			only.WriteString("  " + line)
		}
	}
	return only.String()
}
