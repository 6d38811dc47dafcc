//go:build system

package dbus_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestTheExamplesRunTasksSideBySide(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]string{"Go": "dist/tests/tasks", "Python": "examples/dbus/tasks.py"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, example := bed.NewUser(t), bed.Source(path)
			bed.Need(t, example)
			p := u.Project("demo", runs.Offline)
			p.Outside(`git init -q
				git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first`).OK()
			// Each of the two waits for the other, in the home that they share.
			const meet = `touch ~/%s; until [ -e ~/%s ]; do sleep 0.02; done; `
			u.Run(example, "demo",
				"one="+fmt.Sprintf(meet, "one", "two")+"echo out; echo err >&2; touch 'café 1'",
				"two="+fmt.Sprintf(meet, "two", "one")+"git branch --show-current; exit 7",
			).Exits(1).Has("== one: status 0\nadded \"café 1\"\nout\nerr\n", "== two: status 7\ntwo\n")
			p.Outside("git status --short").Prints("")
			u.Run(example, "demo", "three=echo kept", "no name=true").
				Exits(1).Has("status 0\nkept\n", "cannot be the name")
			u.Run(example, "nowhere", "one=true").Fails().Has("nowhere")
		})
	}
}

func TestTheCommandsOfTheManualWork(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Project("myproject", "").Write("Makefile", "test:\n\tsleep 600\n")
	u.Write("notes/today", "")
	manual := u.Read(bed.Source("docs/dbus.md"))
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(manual, -1)
	var script strings.Builder
	for _, block := range blocks {
		script.WriteString(block[1])
	}
	u.Sh(script.String()).OK().Has("myproject", "stopped")
}
