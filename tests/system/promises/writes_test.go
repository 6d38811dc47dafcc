//go:build system

package promises_test

import (
	"fmt"
	"testing"

	"sbx/internal/model/plan"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// mark tries to leave a file in each folder.
const mark = `for dir; do { echo x > "$dir/mark"; } 2> /dev/null || true; done`

func TestWritesReachTheHostOnlyWhereAllowed(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		shared, data := u.Mkdir("src/shared"), outsideHomes(t, u, "/srv")
		policy := fmt.Sprintf("\nfilesystem {\nread = [%q]\nwrite = [%q, %q]\n}", u.Mkdir("notes"), shared, data)
		p := u.Project("demo", runs.Offline+policy)
		open := []string{p.Dir, shared, data}
		closed := []string{u.Home, u.Path("notes"), u.Path("src"), u.Path(".config/sbx/projects")}
		for _, parent := range []string{"/usr/local", "/opt", "/etc", "/tmp", "/var/tmp", "/dev/shm", "/run"} {
			closed = append(closed, outsideHomes(t, u, parent))
		}
		p.Sh(`mkdir -p "$@" 2> /dev/null || true; `+mark, append(open, closed...)...).OK()
		for _, dir := range open {
			if !u.Exists(dir + "/mark") {
				t.Errorf("a write to %s did not reach the host", dir)
			}
		}
		for _, dir := range closed {
			if u.Exists(dir + "/mark") {
				t.Errorf("a write to %s reached the host", dir)
			}
			p.Outside(mark+`; cat "$1/mark"`, dir).Prints("x")
		}
	})
}

func TestAReadOnlyPathCannotBeChangedInAnyWay(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Write("notes/file", "original")
		const attempts = `try() { if (eval "$1") 2> /dev/null; then echo "$1"; fi; }; cd ~/notes
			try 'echo x >> file'; try 'chmod 600 file'; try 'touch file'
			try 'ln file ~/src/demo/link'; try 'mkdir new'
			try 'exec 3< file; echo x >> /proc/self/fd/3'
			try 'unshare -Urm sh -ec "mount -o remount,rw,bind .; echo x >> file"'
			try 'mv file moved'`
		p := u.Project("demo", runs.Offline+"\nnested = true\nfilesystem { read = [\"~/notes\"] }")
		p.Sh(attempts).OK().Prints("")
		p.Outside("cat ~/notes/*").Prints("original")
		p.Outside(attempts).Has(">> file", "chmod", "touch", "ln file", "mkdir", "/proc/self/fd/3", "mv file")
	})
}

func TestTheOwnHomeIsKeptAndTmpIsNot(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		const look = `for dir in ~ /tmp /var/tmp /dev/shm; do [ ! -e $dir/mark ] || echo $dir; done`
		p.Sh(mark+"; "+look, u.Home, "/tmp", "/var/tmp", "/dev/shm").
			Prints(u.Home + "\n/tmp\n/var/tmp\n/dev/shm")
		p.Sh(look).Prints(u.Home)
		u.Project("other", runs.Offline).Sh(look).OK().Prints("")
		u.Sh("cat .local/state/sbx/projects/demo/home/mark; test ! -e mark").OK().Prints("x")
	})
}

func TestACopyIsWritableAndDroppedAtExit(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Write(".config/tool.json", "file\n")
		u.Write(".config/tool/deep/state", "folder\n")
		p := u.Project("demo", runs.Offline+`
			filesystem { copy = ["~/.config/tool.json", "~/.config/tool"] }`)
		const look = `cat ~/.config/tool.json ~/.config/tool/deep/*`
		p.Sh(`echo changed | tee -a ~/.config/tool.json > ~/.config/tool/deep/x; ` + look).
			Prints("file\nchanged\nfolder\nchanged")
		p.Outside(look).Prints("file\nfolder")
		p.Sh(look).Prints("file\nfolder")
	})
}

func TestOddBytesInPathsAndArgumentsArriveUnchanged(t *testing.T) {
	t.Parallel()
	const odd = "a b:c %h %% $HOME ${X} \"d\" 'e' \\n é\nExecStartPre=false\n\xff\xfe;"
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := (&bed.Project{Name: ".", Dir: u.Mkdir("src/" + odd), User: u}).
			With("--write", u.Mkdir("w"+odd), "--env", "ODD="+odd)
		args := []string{odd, "", "-", "--", "--help", u.Path("w" + odd)}
		const report = `printf '%s|' "$PWD" "$ODD" "$@"; echo x > mark; echo x > "$6/mark"`
		want := fmt.Sprintf("%s|%s|%s||-|--|--help|%s|", p.Dir, odd, odd, args[5])
		p.Sh(report, args...).OK().Prints(want)

		id := p.Detach("sleep", "600")
		bed.Root(t).Run("systemctl", "daemon-reload").OK()
		p.Outside(`rm mark "$1/mark"`, args[5]).OK()
		u.Sbxctl(append([]string{"exec", id, "bash", "-ec", report, "bash"}, args...)...).OK().Prints(want)
		p.Outside(`cat mark "$1/mark"`, args[5]).Prints("x\nx")
		u.Sbxctl("list").OK().Has(id).Lacks("\xff", "\nExecStartPre")
		if u.Backend == bed.Systemd {
			u.Run("systemctl", "cat", "sbx-"+id).OK().Has("ProtectHome").Lacks("ExecStartPre", "a b:c")
		}
	})
}

const printWritable = `for dir; do [ ! -w "$dir" ] || echo "$dir"; done`

// The supervisor lives in the unit's own namespace, from which PID 1 takes all its mounts.
func TestTheUnitIsReadOnlyButForWhatThePlanWrites(t *testing.T) {
	t.Parallel()
	root, u := bed.Root(t), bed.NewUser(t)
	u.Backend = bed.Systemd
	data, other := u.Mkdir("data"), outsideHomes(t, u, "/srv")
	root.Sh(`mount -t tmpfs tmpfs "$1"; mount --make-shared "$1"; cd "$1"; mkdir open sealed later
		mount -t tmpfs tmpfs open; touch open/file; mount --make-unbindable open
		mount -t tmpfs -o ro tmpfs sealed`, data).OK()
	t.Cleanup(func() { root.Run("umount", "--recursive", "--lazy", data).OK() })
	p := u.Project("demo", runs.Offline).With("--write", data, "--read", u.Mkdir("notes"))
	p.Start("true").Exits(125).Has("unbindable", "mount --make-private "+data+"/open")
	root.Run("mount", "--make-private", data+"/open").OK()
	id := p.Detach("sleep", "600")
	u.Sbxctl("exec", id, "ls", data+"/open").Prints("file")
	supervisor := root.Run("systemctl", "show", "-P", "MainPID", "sbx-"+id).OK().Out()
	writable := func(pid string) bed.Result {
		return root.Run("nsenter", "-t", pid, "--mount", "sh", "-c", printWritable, "sh",
			p.Dir, data, data+"/open", data+"/sealed", u.Home, u.Path("notes"), other)
	}
	writable(supervisor).Prints(p.Dir + "\n" + data + "\n" + data + "/open")
	writable("1").Has(u.Path("notes"), other).Lacks("sealed")

	root.Sh(`nsenter -t "$1" --mount sh -ec 'mount -t tmpfs tmpfs "$1"; touch "$1/file"' sh "$2"
		ls "$2"`, supervisor, data+"/later").OK().Prints("")
}

// Each parent gives another kind of anchor: a user's folder, a sticky one, a mount point, or a path of ProtectHome.
func TestAWritablePathIsNarrowedWhereverItLies(t *testing.T) {
	t.Parallel()
	root, u := bed.Root(t), bed.NewUser(t)
	u.Backend = bed.Systemd
	u.Linger()
	parents := []string{"/home", "/srv", "/tmp", "/var/tmp", "/dev/shm", "/mnt", "/usr/local", "/run"}
	for _, parent := range append(parents, fmt.Sprint("/run/user/", u.UID)) {
		top := outsideHomes(t, u, parent)
		inner, beside := u.Mkdir(top+"/inner"), u.Mkdir(top+"/beside")
		p := handMade(u, plan.Mount{Kind: plan.Write, Source: inner, Target: "/inner"})
		startPlan(t, u, p).OK()
		u.Sbxctl("exec", p.ID, "touch", "/inner/mark").OK()
		u.Run("test", "-e", inner+"/mark").OK()
		root.Run("systemctl", "show", "-P", "ReadWritePaths", "sbx-"+p.ID).Has("/run/sbx/" + p.ID + "/w0")
		supervisor := root.Run("systemctl", "show", "-P", "MainPID", "sbx-"+p.ID).OK().Out()
		for pid, want := range map[string]string{"1": inner + "\n" + beside + "\n" + top, supervisor: inner} {
			root.Run("nsenter", "-t", pid, "--mount", "sh", "-c", printWritable, "sh", inner, beside, top).Prints(want)
		}
		u.Sbxctl("stop", p.ID).OK()
	}
}
