//go:build system

package dbus_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestTheExamplesRunACommandAndStopIt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"run.sh", "run.py"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, example := bed.NewUser(t), bed.Source("examples/dbus/"+name)
			p := u.Project("demo", runs.Offline)
			u.Run(example, "demo", "sh", "-c", `echo "$0" > seen; exit 7`, "two words").Exits(7)
			p.Outside("cat seen").Prints("two words")
			u.Run(example, "nowhere", "true").Fails().Has("nowhere")

			running := bed.Begin(t, u.Command("env", "--default-signal=INT", example, "demo", "sleep", "600"))
			running.WaitFor("started")
			bed.Eventually(t, "the example to wait", func() bool { return len(runs.IDs(u)) == 1 })
			running.Signal(os.Interrupt)
			running.Wait().Exits(143)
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
