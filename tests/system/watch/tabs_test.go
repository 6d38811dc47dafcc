//go:build system

package watch_test

import (
	"fmt"
	"syscall"
	"testing"

	"sbx/tests/bed"
)

const offline = `network { mode = "none" }`

// openPage serves the page and opens it in a new browser.
func openPage(t *testing.T, u *bed.User) *browser {
	_, page := servePage(t, u)
	b := newBrowser(t, u)
	b.open(page.String(), "#summary", "running")
	t.Cleanup(b.mustHaveNoProblems)
	return b
}

func sandboxButton(id string) string { return fmt.Sprintf(`.sandbox[data-key=%q]`, id) }

// newest returns the id of the project's latest run.
func newest(p *bed.Project) string {
	var r struct{ ID string }
	p.User.Sbxctl("show", "--json", p.Name).OK().JSON(&r)
	return r.ID
}

func TestEveryTabLearnsOfQuestionsAndOfALostServer(t *testing.T) {
	bed.Need(t, "chromium")
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		host := remote(t, u, "tabs")
		id := u.Project("demo", "").With("--ask").Detach("sleep", "600")
		server, page := servePage(t, u)
		b := newBrowser(t, u)
		var tabs []tab
		for range 9 {
			tabs = append(tabs, b.newTab())
			b.open(page.String(), "#summary", "1 running")
		}
		// The first tab reads the stream for all of them.
		b.call("Target.closeTarget", fmt.Sprintf(`{"targetId": %q}`, tabs[0].target))
		inEachTab := func(expression string) {
			for _, b.tab = range tabs[1:] {
				b.waitUntil(expression)
			}
		}
		b.tab = tabs[1]
		b.waitUntil("document.hidden")

		request := fetch(t, u, id, host)
		inEachTab(`document.title.startsWith("(1)")`)
		b.click(`.question [data-reply="once"]`)
		request.Wait().Prints("hello from " + host)

		server.Signal(syscall.SIGSTOP)
		b.waitFor("#lost", "not answering")
		server.Signal(syscall.SIGCONT)
		inEachTab(`document.querySelector("#lost").hidden && document.title === "sbx watch"`)
		server.Signal(syscall.SIGKILL)
		inEachTab(shows("#lost", "lost its server") + ` && document.querySelector("#board").inert`)
		b.mustHaveNoProblems()
	})
}

func TestAReloadKeepsTheSelectionAndStoppingShowsProgress(t *testing.T) {
	bed.Need(t, "chromium")
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		p.Detach("sleep", "600")
		id := p.Detach("sh", "-c", `trap "" TERM; touch ready; until [ -e done ]; do sleep 0.1; done`)
		bed.Eventually(t, "the trap", func() bool { return u.Exists(p.Path("ready")) })
		b := openPage(t, u)
		b.click(sandboxButton(id))
		b.click(`[data-tab="policy"]`)
		b.reload()
		b.waitFor("#detail .title", id)
		b.waitUntil(`document.querySelector("#policy .setting").checkVisibility()`)

		b.click("#stop")
		b.click(`#confirm [value="yes"]`)
		b.waitFor("#detail .badge", "stopping")
		b.waitFor("#detail", "Stopping.")
		p.Write("done", "")
		b.waitUntil(`!document.querySelector("#detail.running") && document.querySelector("#stopping").hidden`)
	})
}

func TestARunStaysOnThePageUntilItsChangesAreSettled(t *testing.T) {
	bed.Need(t, "chromium")
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		p.Write(".vscode/settings.json", "old\n")
		run := func(p *bed.Project, script string) string {
			p.Sh(script).OK()
			return newest(p)
		}
		const review, protected = "echo new > file", "echo new > .vscode/settings.json"
		plain := run(p, "true")
		held := []string{run(p.With("--review"), review), run(p.With("--review"), review), run(p, protected)}
		for _, id := range held[1:] {
			bed.Root(t).Sh(`find /var/lib/sbx "$2" -path "*/records/*/$1.*" -print -delete`, id, u.Home).Has(id)
		}
		for range 8 {
			p.Start("true").OK()
		}
		b := openPage(t, u)
		absent := func(id string) string { return "!document.querySelector(" + literal(sandboxButton(id)) + ")" }
		b.waitUntil(absent(plain))
		for _, id := range held {
			b.waitFor(sandboxButton(id), "changes held")
			b.click(sandboxButton(id))
			b.click(`[data-tab="changes"]`)
			b.waitFor("#changes", "+new")
		}
		u.Sbxctl("discard", held[0]).OK()
		b.waitUntil(absent(held[0]))

		// The two that have no record are settled on the page.
		b.click(b.card(".vscode/settings.json") + ` [data-do="apply"]`)
		b.agree("+new")
		b.outcome("Applied")
		b.waitUntil(absent(held[2]))
		b.click(sandboxButton(held[1]))
		b.waitFor("#detail .title", held[1])
		b.click(`#held [data-do="discard"]`)
		b.agree(held[1])
		restore := b.outcome("Discarded")
		b.waitUntil(absent(held[1]))
		u.Sh(restore).OK()
		b.waitFor(sandboxButton(held[1]), "changes held")
		p.Outside("cat .vscode/settings.json; ls").Prints("new")
	})
}
