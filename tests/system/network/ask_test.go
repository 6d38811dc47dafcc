//go:build system

package network_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"sbx/internal/backend"
	"sbx/internal/backend/rootless"
	"sbx/internal/backend/systemd"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/tests/bed"
)

// answer is a probe that answers the only open question, as `sbxctl watch` does.
// Its arguments are a backend, a sandbox and the answer.
func answer(args []string) error {
	var b backend.Backend = systemd.New()
	if args[0] == bed.Rootless {
		b = rootless.New(paths.ForUser(os.Getenv("HOME"), os.Getenv))
	}
	log, err := b.Log(args[1], 0)
	entries, _ := record.ParseLog(log)
	open := record.OpenQuestions(entries, time.Now())
	if len(open) != 1 {
		return errors.Join(err, fmt.Errorf("%d open questions", len(open)))
	}
	return b.Answer(args[1], open[0].Question, plan.Answer(args[2]))
}

func TestConnectionWaitsForTheUsersAnswer(t *testing.T) {
	t.Parallel()
	bed.NewHost(t, "asked.test", "noisy.test").Serve(nil)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		id := u.Project("asking", `network { quiet = ["noisy.test"] }`).With("--ask").Detach("sleep", "600")
		answered := func(reply string) bed.Result {
			fetch := bed.Begin(t, u.Command("sbxctl", "exec", id, "bash", "-c", curl+"http://asked.test"))
			bed.Eventually(t, "a question to answer", func() bool {
				return u.Run(probe, "answer", u.Backend, id, reply).Status == 0
			})
			return fetch.Wait()
		}
		answered("deny").Fails().Has("403")
		answered("once").Prints("hello from asked.test")
		answered("run").Prints("hello from asked.test")
		in(u, id, curl+"https://asked.test").OK()
		in(u, id, curl+"https://noisy.test").Exits(6)
		if log := u.Sbxctl("log", id).OK().Stdout; strings.Count(log, "  ask  ") != 3 {
			t.Errorf("want three questions:\n%s", log)
		}
	})
}
