//go:build system

package workday_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// livesNormally checks the project, the own home and a path from the policy, wherever they are.
func livesNormally(t *testing.T, u *bed.User) {
	t.Helper()
	u.Write("notes/today", "note\n")
	u.Write(".ssh/key", "canary")
	p := u.Project("demo", `filesystem { read = ["~/notes"] }`)
	p.Sh(`echo kept > ~/state; echo live > ~/src/demo/file`).OK()
	p.Sh(`echo "$HOME"; cat ~/state ~/notes/today; test ! -e ~/.ssh`).OK().Prints(u.Home + "\nkept\nnote")
	if p.Read("file") != "live\n" || u.Exists("state") {
		t.Error("a write went to the wrong place")
	}
}

func TestAHomeMayLieAnywhere(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]string{
		"outside of home":  `mv "$1" "$2"; echo "$2"`,
		"a symlink":        `mv "$1" "$2"; ln -s "$2" "$1"; echo "$1"`,
		"behind a symlink": `mkdir "$2"; mv "$1" "$2/me"; ln -s "$2" "$1"; echo "$1/me"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				u.Home = bed.Root(t).Sh(move, u.Home, "/srv/home "+u.Name).OK().Out()
				livesNormally(t, u)
			})
		})
	}
}

func TestDotfilesMayBeSymlinks(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write("dotfiles/config/tool.json", "copied\n")
		u.Write("dotfiles/vimrc", "shown\n")
		u.Write("dotfiles/private", "canary")
		u.Sh(`ln -s dotfiles/config .config; ln -s dotfiles/vimrc .vimrc
			for name in .gitconfig .terminfo .claude .bashrc; do ln -s gone $name; done`).OK()
		p := u.Project("dots", "use = [\"claude\"]\nfilesystem {\nread = [\"~/.vimrc\"]\n"+
			"copy = [\"~/.config/tool.json\"]\n}")
		for range 2 {
			p.Sh(`cat ~/.vimrc ~/.config/tool.json; echo lost > ~/.config/tool.json
				touch ~/.config/new; test ! -e ~/dotfiles/private`).OK().Prints("shown\ncopied")
		}
		livesNormally(t, u)
	})
}

func TestAProjectMayBeAMountAndHoldMounts(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p, root := u.Project("demo", ""), bed.Root(t)
		root.Sh(`for dir in "$1" "$1/data"; do mkdir -p "$dir"; mount -t tmpfs -o "uid=$2,mode=755" none "$dir"; done`,
			p.Dir, fmt.Sprint(u.UID)).OK()
		t.Cleanup(func() { root.Run("umount", "-Rl", p.Dir) })
		p.Write("data/in", "below\n")
		p.Sh(`cp data/in out; cp out data/out`).OK()
		p.Outside(`cat out data/out`).Prints("below\nbelow")
	})
}

func TestAUserNeedNotBeInPasswd(t *testing.T) {
	// It edits /etc/passwd, so it runs alone.
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		root := bed.Root(t)
		name := u.Name
		root.Sh(`cp /etc/passwd /etc/nsswitch.conf /run; grep -v "^$1:" /run/passwd > /etc/passwd`, u.Name).OK()
		t.Cleanup(func() {
			root.Sh(`cat /run/passwd > /etc/passwd; cat /run/nsswitch.conf > /etc/nsswitch.conf
				rm -f /var/lib/extrausers/passwd`).OK()
		})
		if u.Backend == bed.Rootless {
			name = fmt.Sprint("u", u.UID) // nothing knows the user, as in a container
		} else if _, err := os.Stat("/var/lib/extrausers"); err != nil {
			t.Skip("this box has no libnss-extrausers to stand in for a directory service")
		} else {
			root.Sh(`grep "^$1:" /run/passwd > /var/lib/extrausers/passwd
				sed -i 's/^passwd:.*/& extrausers/' /etc/nsswitch.conf`, u.Name).OK()
		}
		livesNormally(t, u)
		u.Project("who", "").Sh(`whoami; ssh -G example.com > /dev/null`).OK().Prints(name)
	})
}

func TestAProjectMayBeSharedThroughAGroup(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		owner := bed.NewUser(t)
		group, _ := bed.NewGroup(t, u, owner)
		dir := owner.Mkdir("/srv/shared-" + u.Name)
		owner.Sh(`chgrp "$2" "$1"; chmod 2770 "$1"; cd "$1"; umask 002
			git init -q --shared; echo theirs > file`, dir, group).OK()
		u.Sh(`git config --global user.name Ada; git config --global user.email ada@example.com`).OK()
		u.Sh(`umask 007; sbxctl start --backend "$1" "$2" sh -ec "umask; touch new; $3"`, u.Backend, dir, commitAll).
			OK().Prints("0007")
		owner.Sh(`cd "$1"; stat -c '%a %U %G' new; git log --format=%s`, dir).
			Prints("660 " + u.Name + " " + group + "\ninside")
	})
}

func TestSbxsOwnFilesAreNeverWritable(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		dir := u.Mkdir("dotfiles")
		u.Sh(`mkdir -p dotfiles/{config,local/bin}; ln -s dotfiles/config .config; ln -s dotfiles/local .local
			cp /usr/bin/sbxctl /usr/libexec/sbx/sbx-* .local/bin`).OK()
		u.Write(".config/sbx/projects/dots.hcl", `project "dots" { dir = "~/dotfiles" }`)
		try := func(script string) bed.Result {
			return u.Run(dir+"/local/bin/sbxctl", "start", "--backend", u.Backend, "dots", "sh", "-ec", script)
		}
		try(`touch config/other local/bin/other; cat config/sbx/projects/dots.hcl`).OK()
		attempts := []string{
			"echo >> config/sbx/projects/dots.hcl", "touch config/sbx/projects/new.hcl",
			"mv config/sbx config/x", "mv config x",
			"ls local/state/sbx", "chmod 700 local/state/sbx", "mv local/state local/x",
			"rm local/bin/sbxctl", "rm local/bin/sbx-gateway",
			"chmod 777 local/bin/sbx-init", "mv local/bin local/x",
			"ln config/sbx/projects/dots.hcl hard",
		}
		list := "'" + strings.Join(attempts, "' '") + "'"
		try(`for attempt in ` + list + `; do if eval "$attempt"; then echo "worked: $attempt"; fi; done`).
			OK().Prints("")
	})
}

func TestAPolicyReadsHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	server := bed.NewHost(t, "saved.example").Serve(nil)
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Write("x/file", "shown\n")
		p := u.Project("demo", "")
		u.Write(p.PolicyFile(), strings.ReplaceAll("\ufeff"+`project "demo" {
			dir = "~/src/demo/"
			filesystem { read = ["$HOME/x/",] }
			network { allow = ["SAVED.Example",] }
		}`, "\n", "\r\n"))
		p.Sh(`cat ~/x/file; curl -fsS "http://$1"`, server.Names[0]).OK().Has("shown", "hello from")
	})
}
