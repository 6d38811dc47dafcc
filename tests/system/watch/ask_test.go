//go:build system

package watch_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"sbx/tests/bed"
)

func TestQuestionsAreAnsweredInTheTerminal(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		once, run, always := remote(t, u, "once"), remote(t, u, "run"), remote(t, u, "always")
		p := u.Project("demo", "# my own words")
		id := p.With("--ask").Detach("sleep", "600")
		term := openTerminalView(u)
		for _, step := range []struct{ host, key string }{{once, "o"}, {once, "d"}, {run, "r"}, {always, "a"}} {
			request := fetch(t, u, id, step.host)
			term.WaitFor("wants " + step.host)
			if request.Ended() {
				t.Fatalf("the connection did not wait: %s", request.Wait())
			}
			answer(t, term, step.host, step.key)
			if step.key == "d" {
				request.Wait().Fails()
			} else {
				request.Wait().Prints("hello from " + step.host)
			}
		}
		// answer may press its key once more, which clears the message that says so.
		bed.Eventually(t, "the policy to be edited", func() bool {
			return strings.Contains(u.Read(p.PolicyFile()), always)
		})
		fetch(t, u, id, run).Wait().OK()
		if asked := questionsAsked(u, id); asked != 4 {
			t.Errorf("%d questions were asked, want 4", asked)
		}
		u.Run("cat", p.PolicyFile()).Has(always, "# my own words").Lacks(once, run)
		p.Start("curl", "-fsS", "https://"+always).OK()
		p.Start("curl", "-fsS", "https://"+run).Fails()
	})
}

func TestManyConnectionsMakeOneQuestion(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		host := remote(t, u, "many")
		id := u.Project("demo", "").With("--ask").Detach("sleep", "600")
		requests := bed.Begin(t, u.Command("sbxctl", "exec", id, "bash", "-ec", `
			for fd in $(seq 10 29); do
				eval "exec $fd<>/dev/tcp/$0/80"
				printf 'GET / HTTP/1.0\r\nHost: %s\r\n\r\n' "$0" >&$fd
			done
			echo connected
			for fd in $(seq 10 29); do cat <&$fd; done`, host)).WaitFor("connected")
		answer(t, openTerminalView(u), host, "r")
		replies := strings.Count(requests.Wait().OK().Stdout, "hello from")
		if asked := questionsAsked(u, id); replies != 20 || asked != 1 {
			t.Errorf("%d replies after %d questions", replies, asked)
		}
	})
}

func manager(u *bed.User, args ...string) bed.Result {
	args = append([]string{"call", "io.sbx.Manager1", "/io/sbx/Manager1", "io.sbx.Manager1"}, args...)
	return u.Run("busctl", args...)
}

// questionOnBus waits for the user's one open question, and returns its id.
func questionOnBus(t *testing.T, u *bed.User, host string) (question string) {
	bed.Eventually(t, "a question about "+host, func() bool {
		open := manager(u, "Questions").OK().Stdout
		match := regexp.MustCompile(`"question" s "(\w+)"`).FindStringSubmatch(open)
		if match != nil && strings.Contains(open, host) {
			question = match[1]
		}
		return question != ""
	})
	return question
}

func TestQuestionsAreOnTheBusForTheirOwnerOnly(t *testing.T) {
	t.Parallel()
	u, other := bed.NewUser(t), bed.NewUser(t)
	u.Backend = bed.Systemd
	p := u.Project("demo", "")
	hosts := map[string]string{}
	for _, reply := range []string{"once", "run", "always", "deny"} {
		hosts[reply] = remote(t, u, reply)
	}
	monitor := bed.Root(t).Command("dbus-monitor", "--system", "interface=io.sbx.Manager1,member=Asked")
	signals := bed.Begin(t, monitor).WaitFor("NameLost")
	started := manager(u, "Start", "sasa{sv}", "demo", "2", "sleep", "600", "1", "ask", "b", "true").OK()
	id := strings.Split(started.Stdout, `"`)[1]
	for reply, host := range hosts {
		request := fetch(t, u, id, host)
		question := questionOnBus(t, u, host)
		signals.WaitFor(question)
		manager(other, "Questions").OK().Lacks(question)
		manager(other, "Answer", "sss", id, question, "run").Fails()
		manager(u, "Answer", "sss", id, question, "maybe").Fails()
		manager(u, "Answer", "sss", id, question, reply).OK()
		if reply == "deny" {
			request.Wait().Fails()
		} else {
			request.Wait().OK()
		}
		manager(u, "Answer", "sss", id, question, "run").Fails()
	}
	u.Run("cat", p.PolicyFile()).Has("always.").Lacks("run.", "once.", "deny.")
}

func TestASandboxNeitherAnswersNorFakesAQuestion(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		host := remote(t, u, "wanted")
		id := u.Project("demo", "").With("--ask").Detach("sleep", "600")
		request := fetch(t, u, id, host)
		term := openTerminalView(u)
		term.WaitFor("wants " + host)
		inside := func(script string) bed.Result { return u.Sbxctl("exec", id, "bash", "-c", script) }

		const callBus = `busctl call io.sbx.Manager1 /io/sbx/Manager1 io.sbx.Manager1 Questions`
		u.Sh(callBus).OK()
		inside(callBus).Fails()
		const findState = `ls -d /run/sbx ~/.local/state/sbx/rootless 2>/dev/null | grep .`
		u.Sh(findState).OK()
		inside(findState).Fails()
		inside("sbxctl allow --once demo " + host).Fails()
		inside(`line='{"time":"'$(date -u +%FT%TZ)'","decision":"ask","host":"fake.example","question":"abc"}'
			echo "$line"; for fd in /proc/[0-9]*/fd/*; do echo "$line" >>"$fd"; done 2>/dev/null; true`).OK()

		if request.Ended() {
			t.Fatalf("the question was closed: %s", request.Wait())
		}
		answer(t, term, host, "o")
		request.Wait().OK()
		waitForMatch(t, term, host+` +1 +0 `)
		if strings.Contains(term.Screen(), "wants fake.example") {
			t.Errorf("a faked question shows:\n%s", term.Screen())
		}
	})
}

func TestNoAnswerGoesAboveACeiling(t *testing.T) {
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		below, above, later := remote(t, u, "below"), remote(t, u, "above"), remote(t, u, "later")
		ceiling := func(hosts string) {
			const format = "ceiling \"few\" {\n  users = [%q]\n  network { allow = [%s] }\n}\n"
			bed.AdminPolicy(t, "50-ask.hcl", fmt.Sprintf(format, u.Name, hosts))
		}
		ceiling(fmt.Sprintf("%q, %q", below, later))
		p := u.Project("demo", "")
		id := p.With("--ask").Detach("sleep", "600")
		fetch(t, u, id, above).Wait().Fails()
		if questionsAsked(u, id) != 0 {
			t.Error("asked about a host above the ceiling")
		}
		term := openTerminalView(u)
		request := fetch(t, u, id, below)
		answer(t, term, below, "r")
		request.Wait().OK()

		// The administrator tightens the ceiling while a question is open.
		request = fetch(t, u, id, later)
		term.WaitFor("wants " + later)
		ceiling(fmt.Sprintf("%q", below))
		bed.Eventually(t, "a refusal", func() bool {
			term.Press("a")
			return request.Ended() || strings.Contains(term.Screen(), "ceiling")
		})
		u.Sbxctl("stop", id).OK()
		request.Wait().Lacks("hello")
		u.Run("cat", p.PolicyFile()).Lacks(later)
	})
}
