//go:build system

package watch_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"sbx/tests/bed"
)

// A question times out after a minute. Parallel tests resume only after the serial ones, and a few at a time,
// so this one asks its questions before it calls t.Parallel, and both backends share the same minute.
func TestNoAnswerIsADenial(t *testing.T) {
	bed.Need(t, "chromium") // one box is enough, and the one with a browser has other tests to run meanwhile
	var checks []func()
	for _, backend := range []string{bed.Systemd, bed.Rootless} {
		u := bed.NewUser(t)
		u.Backend = backend
		id := u.Project("demo", "").With("--ask").Detach("sleep", "600")
		request := fetch(t, u, id, remote(t, u, "unanswered"))
		checks = append(checks, func() {
			for deadline := time.Now().Add(2 * bed.Timeout); !request.Ended() && time.Now().Before(deadline); {
				time.Sleep(100 * time.Millisecond)
			}
			request.Wait().Fails()
			checkTimedOut(t, u.Sbxctl("log", "--json", id).OK().Stdout)
		})
	}
	t.Parallel()
	for _, check := range checks {
		check()
	}
}

func checkTimedOut(t *testing.T, log string) {
	for line := range strings.Lines(log) {
		var entry struct{ Decision, Rule, Question string }
		bed.Check(t, json.Unmarshal([]byte(line), &entry))
		if entry.Question != "" && entry.Decision == "deny" && entry.Rule == "no answer" {
			return
		}
	}
	t.Errorf("no denial of an unanswered question in:\n%s", log)
}
