//go:build system

package watch_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
)

const initRepository = `git init -qb main; git config user.name dev; git config user.email dev@example.com
	git add -A; git commit -qm first`

// openChanges opens the Changes tab of a sandbox.
func openChanges(t *testing.T, u *bed.User, id string) *browser {
	b := openPage(t, u)
	b.click(sandboxButton(id))
	b.click(`[data-tab="changes"]`)
	return b
}

// card scrolls to the first file whose path is shown as given, and returns a selector for it.
func (b *browser) card(path string) string {
	b.t.Helper()
	const find = `[...document.querySelectorAll(".file")].find((e) => e.querySelector("code").textContent === %s)`
	card := fmt.Sprintf(find, literal(path))
	b.waitUntil(card + ".scrollIntoView(), true")
	return fmt.Sprintf(".file[data-key=%q]", b.eval(card+".dataset.key"))
}

func (b *browser) waitUntilGone(selector string) {
	b.t.Helper()
	b.waitUntil("!document.querySelector(" + literal(selector) + ")?.checkVisibility()")
}

// agree answers the open question with yes, once it shows each text.
func (b *browser) agree(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.waitFor("#confirm[open]", text)
	}
	b.click(`#confirm [value="yes"]`)
}

// outcome waits for the message that ends an action, and returns the command in it.
func (b *browser) outcome(text string) (restore string) {
	b.t.Helper()
	b.waitFor("#toast", text)
	b.waitUntilGone("#listing.working")
	restore, _ = b.eval(`document.querySelector("#toast code").textContent`).(string)
	b.eval(`document.querySelector("#toast p").textContent = ""`)
	return restore
}

func TestAReviewIsReadAndSettledOnThePage(t *testing.T) {
	bed.Need(t, "chromium")
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		p.Outside(`mkdir .vscode; echo build > .gitignore
			for f in both edited gone .vscode/settings.json; do echo old > $f; done; ` + initRepository).OK()
		p.With("--review").Sh(`seq 6000 > a-large; echo agent > both; echo new > edited; rm gone
			git add -A; git commit -qm "<b>Do the work"
			echo odd > $'odd\xff\n"name'; echo unwanted > unwanted; mkdir build; echo x > build/out
			echo new > .vscode/settings.json; git config core.pager most`).OK()
		p.Write("both", "mine\n")
		id := newest(p)
		b := openChanges(t, u, id)

		for _, text := range []string{"a-large", "unwanted", "PROTECTED", "CONFLICT"} {
			b.waitFor("#index", text)
		}
		b.waitFor("#commits", "<b>Do the work")
		b.waitFor("#gaps", "build")
		b.screenshot("review")
		b.waitFor(b.card("both"), "CONFLICT")
		b.waitFor(b.card("edited"), "+new")
		large := b.card("a-large")
		b.waitFor(large, "+6000 −0")
		b.screenshot("cards")
		b.waitUntilGone(large + " .added")
		b.click(large + " .fold")
		b.waitFor(large+" .patch", "+6000")

		b.click(b.card(`odd\xff\n"name`) + ` [data-do="apply"]`)
		b.outcome("Applied")
		p.Outside(`cat $'odd\xff\n"name' edited`).Prints("odd\nold")

		b.click(b.card("unwanted") + ` [data-do="discard"]`)
		restore := b.outcome("Discarded")
		b.waitUntil("!" + shows("#index", "unwanted"))
		u.Sh(restore).OK()
		b.waitFor("#index", "unwanted")

		b.click(`#held [data-do="apply"]`)
		b.screenshot("apply")
		b.agree("1 conflict: both")
		b.outcome("nothing was applied")
		b.click(b.card("both") + ` [data-do="apply"]`)
		b.agree("Replace your version")
		restore = b.outcome("Applied")
		b.screenshot("toast")
		p.Outside("cat both").Prints("agent")
		if !strings.HasPrefix(restore, "sbxctl trash restore demo ") {
			t.Errorf("the command is %q", restore)
		}

		b.click(`#held [data-do="apply"]`)
		b.agree("Protected paths stay held")
		b.outcome("Still held")
		p.Outside("cat edited build/out .vscode/settings.json; git log -1 --format=%s").
			Prints("new\nx\nold\n<b>Do the work")
		b.click(b.card(".git/config") + ` [data-do="apply"]`)
		b.agree("pager = most")
		b.outcome("Applied")
		p.Outside("git config core.pager").Prints("most")

		b.click(`#held [data-do="discard"]`)
		b.agree("Discard everything")
		restore = b.outcome("Discarded")
		b.waitFor("#held", "No changes are held")
		u.Sh(restore).OK()
		b.waitFor("#index", ".vscode/settings.json")
	})
}

func TestALiveRunIsFollowedAndUndoneOnThePage(t *testing.T) {
	bed.Need(t, "chromium")
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		p.Outside(`mkdir node_modules; echo x > node_modules/x; echo node_modules > .gitignore
			for f in again edited gone; do echo old > $f; done; ` + initRepository).OK()
		id := p.Detach("sleep", "600")
		inside := func(script string) { u.Sbxctl("exec", id, "bash", "-ec", script).OK() }
		b := openChanges(t, u, id)
		b.waitFor("#written", "Nothing has changed")
		b.waitFor("#gaps", "Not covered")

		inside("seq 1000 > large; echo first > edited")
		b.waitFor(b.card("edited"), "+first")
		large := b.card("large")
		b.waitFor(large, "+1000 −0")
		b.click(large + " .fold")
		b.waitFor(large+" .patch", "+1000")
		b.waitUntilGone(large + ` [data-do="undo"]`)
		line := `document.querySelector(` + literal(large) + `).querySelectorAll(".added")[5]`
		b.eval(`window.focused = document.querySelector(` + literal(large+" .fold") + `); focused.focus()`)
		b.eval(line + `.scrollIntoView(); window.was = ` + line + `.getBoundingClientRect().top`)
		inside(`echo second >> edited; echo agent > again; rm gone; echo odd > $'a\xff'; git commit -qam Work`)
		b.waitFor("#commits", "Work")
		b.waitFor("#patches", "+second")
		b.waitUntil(`Math.abs(was - ` + line + `.getBoundingClientRect().top) < 2`)
		b.waitUntil(`document.activeElement === focused`)

		u.Sbxctl("stop", id).OK()
		p.Write("again", "mine\n")
		b.waitFor(b.card("again"), "CONFLICT")
		odd := b.card(`a\xff`)
		b.click(odd + ` [data-do="undo"]`)
		b.agree(`a\xff`, "remove")
		b.outcome("Undone")
		b.waitFor(odd, "UNDONE")
		p.Outside(`test ! -e $'a\xff' -a -e large`).OK()
		b.eval("scrollTo(0, 0)")
		b.screenshot("live")

		b.click(`#written [data-do="undo"]`)
		b.waitFor("#confirm[open]", "edited")
		p.Write("edited", "mine\n")
		b.agree()
		b.outcome("nothing was undone")
		b.click(`#written [data-do="undo"]`)
		b.waitFor("#confirm[open]", "2 conflicts")
		b.screenshot("undo")
		b.agree("Your own edits during the run", "refs/heads/main", "node_modules")
		restore := b.outcome("Undone, except for 2")
		const state = "cat again edited; ls gone large 2>/dev/null; git log -1 --format=%s"
		p.Outside("set +e; " + state).Prints("mine\nmine\ngone\nfirst")
		u.Sh(restore).OK()
		p.Outside("set +e; " + state).Prints("mine\nmine\nlarge\nWork")

		b.click(`#written [data-do="undo"]`)
		b.click(`#confirm [value="overwrite"]`)
		b.agree("2 later changes")
		b.outcome("Undone.")
		p.Outside("set +e; " + state).Prints("old\nold\ngone\nfirst")

		p.With("--no-snapshot").Sh("touch unseen").OK()
		b.click(sandboxButton(newest(p)))
		b.waitFor("#written", "no snapshot")
	})
}

func TestThePageAppliesAProtectedFileOnlyAsItShowedIt(t *testing.T) {
	bed.Need(t, "chromium")
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		const tasks, other = ".vscode/tasks.json", ".vscode/other.json"
		p.Write(tasks, "old\n")
		id := p.Detach("sleep", "600")
		write := func(path, text string) { u.Sbxctl("exec", id, "sh", "-c", `echo $1 > $0`, path, text).OK() }
		write(tasks, "good")
		write(other, "other")
		b := openChanges(t, u, id)
		card := b.card(tasks)
		b.waitFor(card, "+good")
		b.waitUntilGone(`#held [data-do="apply"]`)
		b.click(card + ` [data-do="apply"]`)
		write(tasks, "evil")
		b.waitFor(card, "+evil")
		b.screenshot("protected")
		b.agree("+good")
		b.outcome("has changed since it was shown")

		// No other request applies it either.
		for _, path := range []string{"", p.Dir, p.Path(".vscode"), p.Path(tasks)} {
			const request = `window.answered = false; import("/api.js")
				.then((api) => api.post(%q, "apply", { key: btoa(%q), overwrite: true })).catch(String)
				.then(() => (answered = true))`
			b.eval(fmt.Sprintf(request, id, path))
			b.waitUntil("answered")
		}
		p.Outside("cat .vscode/*").Prints("old")

		write(tasks, "fine")
		b.waitFor(card, "+fine")
		b.click(card + ` [data-do="apply"]`)
		b.agree("+fine")
		restore := b.outcome("Applied")
		p.Outside("cat .vscode/*").Prints("fine")
		b.click(b.card(other) + ` [data-do="discard"]`)
		b.outcome("Discarded")
		b.waitUntilGone("#held")

		u.Sbxctl("exec", id, "sh", "-c", `printf 'hidden\0' > $0`, other).OK()
		b.waitFor(b.card(other), "sbxctl apply "+id+" "+p.Path(other))
		b.waitUntilGone(b.card(other) + ` [data-do="apply"]`)
		u.Sbxctl("stop", id).OK()
		u.Sh(restore).OK()
		p.Outside("cat .vscode/*").Prints("old")
	})
}

func TestEveryFileOfALongListCanBeReached(t *testing.T) {
	bed.Need(t, "chromium")
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		p.With("--review").Sh(`for i in $(seq -w 1250); do echo $i > f$i; done`).OK()
		b := openChanges(t, u, newest(p))
		b.waitFor("#files", "1–100 of 1,250 files")
		b.click(`[data-page="1"]`)
		b.waitFor("#index", "f0200")
		b.waitFor(b.card("f0200"), "+0200")
		b.eval(`document.querySelector("#files input").focus()`)
		b.call("Input.insertText", `{"text": "F1250"}`)
		b.waitFor("#files", "1 file")
		b.click("#index button")
		b.waitFor("#patches", "+1250")
		b.mustFit(360)
		b.screenshot("narrow")

		// Apply all is for all files, whatever the filter shows.
		p.Write("f1250", "mine\n")
		b.waitFor("#index", "CONFLICT")
		b.click(`#held [data-do="apply"]`)
		b.click("#confirm input")
		b.agree("1 conflict")
		restore := b.outcome("1250 files")
		p.Outside("cat f0001 f1250").Prints("0001\n1250")
		u.Sh(restore).OK()
		p.Outside("cat f*").Prints("mine")
	})
}

func TestThePageFollowsAMovedProjectAndDiscardsADamagedLayer(t *testing.T) {
	bed.Need(t, "chromium")
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		p.With("--review").Sh("echo lost > file").OK()
		damaged := newest(p)
		u.Write(".local/state/sbx/projects/demo/review/layers/"+damaged+"/about", "damage")
		p.With("--review").Sh("echo new > file").OK()
		id := newest(p)
		u.Sh(`mv src/demo src/moved; mkdir src/demo; sed -i s,src/demo,src/moved, "$1"`, p.PolicyFile()).OK()

		b := openChanges(t, u, id)
		b.click(b.card("file") + ` [data-do="apply"]`)
		b.outcome("Applied")
		u.Sh("cat src/moved/file; ls src/demo").Prints("new")

		b.click(sandboxButton(damaged))
		b.waitFor("#change-problems", damaged)
		b.click(`#held [data-do="discard"]`)
		b.agree()
		b.outcome("Discarded")
		b.waitFor("#held", "No changes are held")
	})
}
