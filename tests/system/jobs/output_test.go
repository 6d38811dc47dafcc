//go:build system

// These tests use sbxctl as a script does.
package jobs_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// job starts a script with its output in a file, and returns its id.
func job(p *bed.Project, output, script string) string {
	return p.With("--output", output).Detach("bash", "-ec", script)
}

// untilGo is the part of a script that waits for the test to create the file "go".
const untilGo = "until [ -e go ]; do sleep 0.02; done; "

func TestAJobReadsAFileAndAllOfItsOutputIsThereAfterWait(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		u.Write("réponse 1", "an earlier and longer answer")
		u.Write("tasks", "first\nsecond\n")
		const script = `[ ! -t 0 ] && [ ! -t 1 ] && [ ! -t 2 ] && cat && head -c 5M /dev/zero >&2; exit 7`
		u.Sh(`{ read -r _
			sbxctl start --backend "$1" --detach --output "réponse 1" --id-file id demo sh -c "$2" > printed
			sbxctl wait "$(cat id)" || echo "status $?"
			cat "réponse 1"; wc -c < "réponse 1.err"; cmp id printed
			cat; } < tasks`, u.Backend, script).Prints("status 7\nsecond\n5242880\nsecond")

		u.Sh(`echo task | { until read -rt 0; do :; done
			sbxctl start --backend "$1" --detach --output out demo cat > id; cat; }
			sbxctl wait "$(cat id)"; cat out`, u.Backend).Prints("task").Has("does not get standard input")

		u.Sh(`sbxctl start --backend "$1" --id-file /dev/fd/3 demo true 3>&1 | wc -c`, u.Backend).Prints("13")

		id := job(p, os.DevNull, "sleep 600")
		u.Sbxctl("exec", id, "true").OK()
		term := u.Terminal()
		term.Type("sbxctl attach " + id)
		term.WaitFor("has no terminal")
		p.With("--detach", "--output", "out").Start("nowhere").Exits(127)
	})
}

func TestTheIDFileIsCompleteBeforeTheCommandStarts(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline).With("--id-file", "id")
		const script = `read -r id < id && [ "$id" = "$SBX_ID" ]`
		p.Sh(script).OK().Lacks("changed")
		u.Sbxctl("wait", p.Detach("sh", "-c", script)).OK()
		p.With("--id-file", "missing/id").Sh("touch ran").Exits(125).Has("cannot write missing/id: no such file")
		p.Outside("ls").Prints("id")
	})
}

func TestWrongFlagsStartNothing(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", runs.Offline)
	for want, flags := range map[string][]string{
		"needs --detach":     {"--output", "out"},
		"cannot be empty":    {"--detach", "--output", ""},
		"different files":    {"--detach", "--output", "out", "--id-file", "./out.err"},
		"is a directory":     {"--detach", "--output", u.Home},
		"is not a duration":  {"--timeout", "0"},
		"there is no preset": {"--use", "nodee"},
		"--resume cannot be": {"--resume", ""},
		"--use cannot be":    {"--use", ""},
		"write /dev/stdout":  {"--id-file", "-"},
	} {
		p.With(flags...).Start("true").Exits(125).Has(want)
	}
	p.Start("--worktree=task", "true").Exits(125).Has("--worktree must come before the project")
	task := u.Write("task", "the task")
	u.Sh(`sbxctl start --detach --output "$1" demo cat < "$1"`, task).Exits(125).Has("would overwrite")
	u.Sh(`cat "$1"`, task).Prints("the task")
	u.Sbxctl("list", "--all", "--json").Prints("[]")
}

func TestAPlantedNameDoesNotRedirectOrBlockTheOutput(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		u.Write("notes/out", "mine")
		p.Write("main.c", "source")
		p.Sh(`ln -s "$1/notes/out" out; mkfifo out.err; ln main.c id; ln -s "$1/notes" logs`, u.Home).OK()
		p.Outside("cat out logs/out").Prints("minemine") // the control: a shell would follow them

		u.Sbxctl("wait", job(p.With("--id-file", "id"), "out", "echo answer; echo error >&2")).OK()
		p.Outside("cat out out.err main.c").Prints("answer\nerror\nsource")
		u.Sh(`ln -s "$1/logs" own; ln -s notes safe`, p.Dir).OK()
		for _, flag := range []string{"--output", "--id-file"} {
			for _, path := range []string{"logs/out", u.Path("own/out")} {
				p.With("--detach", flag, path).Start("echo").Exits(125).Has("a sandbox could have made")
			}
		}
		u.Sbxctl("wait", job(p, u.Path("safe/new"), "echo followed")).OK()
		u.Sh("cat notes/new notes/out").Prints("followed\nmine")
	})
}

func TestOutputInTheProjectIsNoChangeAndIsNotLost(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.Outside("git init -q; mkdir logs").OK()
		beside := job(p, u.Path("beside"), untilGo)
		id := job(p.With("--id-file", "id"), "out", "echo one; touch made; git status --short")
		u.Sbxctl("wait", id).OK()
		p.Write("go", "")
		u.Sbxctl("wait", beside).OK()
		u.Sbxctl("changes", id).Prints("added     made")
		u.Sbxctl("changes", beside).Prints("added     go\nadded     made")
		u.Sbxctl("undo", "--yes", beside).OK()
		p.Outside("cat out; ls").Prints("one\n?? made\nid\nlogs\nout\nout.err")

		p.Sh("echo more >> out").OK() // once its job has ended, it is a file like any other
		u.Sbxctl("changes", "demo").Prints("modified  out")

		u.Sbxctl("wait", job(p, "logs/out", "echo one; git clean -qfdx; echo two")).OK()
		u.Sbxctl("wait", job(p, "out", "echo three; ln -sf /etc/passwd out")).OK()
		p.Outside("cat logs/out out").Prints("one\ntwo\nthree")

		id = job(p, "out", "echo four; rm out; echo other > out")
		u.Sbxctl("wait", id).Exits(125).Has("the output is in " + p.Path("out."+id))
		p.Outside(`cat out "out.$1"`, id).Prints("other\nfour")
		u.Sbxctl("changes", id).Prints("modified  out")
	})
}

func TestOutputCannotPassForTheUsersOwnProtectedFile(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		const script = `mv out .mcp.json; ln out.err .envrc; echo planted; echo planted >&2
			until [ -s .mcp.json ] && [ -s .envrc ]; do sleep 0.02; done`
		u.Sbxctl("wait", job(p, "out", script)).OK().Has("held back")
		p.Outside("ls -A").Prints("out\nout.err")
		p.Outside(`sbxctl start --backend "$1" demo sh -c "$2" > out 2> out.err`, u.Backend, script).OK()
		p.Outside("ls -A").Lacks(".mcp.json", ".envrc")
		if u.Backend == bed.Systemd { // the control: the user has chosen this name
			p.Outside(`sbxctl start demo echo mine > .mcp.json; cat .mcp.json`).Prints("mine")
		}
	})
}

func TestAFileThatTheHostHasOpenIsFlaggedUnderAProtectedName(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		// An exec returns once the monitor has seen what it did. Descriptor 5 is written only after the run.
		p.Outside(`exec 3> one 4> two 5> three
			sbxctl exec "$1" sh -ec 'mv one .mcp.json; mkdir d; ln two d/tasks.json; rm two; mv d .vscode'
			sbxctl exec "$1" sh -ec 'mv three .envrc; touch tui.json'
			echo planted >&3; echo planted >&4; exec 3>&- 4>&-
			echo '# mine' > tui.json
			sbxctl stop "$1" 2>&1; echo planted >&5`, p.Detach("sleep", "600")).OK().Has("had it open")
		flagged := runs.Show(u, runs.IDs(u, "--all")[0]).Flagged
		for _, path := range []string{".mcp.json", ".vscode/tasks.json", ".envrc"} {
			if !slices.Contains(flagged, path) {
				t.Errorf("%s is not among %q", path, flagged)
			}
		}
		if u.Backend == bed.Systemd {
			p.Outside("cat .mcp.json .vscode/tasks.json tui.json").Prints("planted\nplanted\n# mine")
			if len(flagged) != 3 { // the control: nobody had tui.json open when the sandbox made it
				t.Errorf("the user's own file is among %q", flagged)
			}
		}
	})
}

func TestLostOutputNeitherHangsNorPasses(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		disk := u.Mkdir("disk")
		bed.Root(t).Run("mount", "-t", "tmpfs", "-o", "size=16k,mode=777", "tmpfs", disk).OK()
		t.Cleanup(func() { bed.Root(t).Run("umount", "--lazy", disk).OK() })
		u.Sbxctl("wait", job(p, disk+"/out", "echo fits")).OK()
		id := job(p, disk+"/out", "head -c 32k /dev/zero || true")
		u.Sbxctl("wait", id).Exits(125).Has("standard output is incomplete: no space left on device")
		runs.Ends(t, u, id, 125, "incomplete")
		u.Sbxctl("wait", job(p, disk+"/out", "yes")).Exits(141).Has("no space left on device")
	})
}

func TestUseAddsAPresetForOneRun(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", runs.Offline)
	u.Write(".config/sbx/projects/presets.hcl", "preset \"loud\" {\n env { set = { VOLUME = \"11\" } }\n}")
	p.Sh(`echo "[$VOLUME]"`).Prints("[]")
	id := p.With("--use", "loud").Detach("sleep", "600")
	u.Sbxctl("exec", id, "printenv", "VOLUME").Prints("11")
	if reloaded := u.Sbxctl("reload", "demo").OK(); strings.Contains(reloaded.String(), "VOLUME") {
		t.Errorf("a reload has dropped the preset:\n%s", reloaded)
	}
}
