//go:build system

package review_test

import (
	"fmt"
	"testing"

	"sbx/tests/bed"
)

func ceiling(t *testing.T, u *bed.User, filesystem string) {
	const format = "ceiling \"corp\" {\nusers = [%q]\nfilesystem {\n%s\n}\n}\n"
	bed.AdminPolicy(t, u.Name+".hcl", fmt.Sprintf(format, u.Name, filesystem))
}

func TestAWriteForOneRunEndsWithIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		data := u.Mkdir("data")
		u.Write("data/key", "s3cret")
		once := p.With("--write", data)
		once.Sh(`mkdir -p "$1"/worktrees/x "$1"/objects; touch "$1"/worktrees/x/HEAD
			echo "$PWD/.git" > "$1"/worktrees/x/gitdir; echo "gitdir: $1/worktrees/x" > .git`, data).OK()
		for range 2 {
			p.Sh(`cat "$1"/key`, data).Fails().Lacks("s3cret")
			once.Sh(`cat "$1"/key`, data).Prints("s3cret")
		}
	})
}

func TestAClosedFolderLiftsNoPatternOutsideTheProject(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline+`filesystem { write = ["~/lib"] }`)
		u.Sh(`mkdir -p lib/{conf,bin,a/b,c/d}
			echo s3cret | tee lib/conf/key lib/a/b/tls.pem > lib/c/d/tls.pem
			echo mine > lib/bin/run`).OK()
		const probe = `cd ~/lib; chmod 700 conf bin a/b c/d || true
			cat conf/key a/b/tls.pem c/d/tls.pem || true; echo "$1" > bin/run`
		p.Sh(probe, "mine").Prints("s3cret\ns3cret\ns3cret")
		p.SetPolicy(offline + `filesystem {
			write   = ["~/lib"]
			hide    = ["~/lib/conf/key"]
			protect = ["~/lib/bin/run"]
		}`)
		ceiling(t, u, `hide = ["~/lib/**/*.pem"]`)
		p.Sh(`cd ~/lib; chmod 0 conf bin; chmod 100 a/b; chmod 400 c/d`).OK()
		p.Sh(`cd ~/lib; mv a z || mv conf z || mv bin z`).Fails()
		p.Sh(probe, "planted").Fails().Lacks("s3cret")
		u.Sh(`chmod -R u+rwx lib; cat lib/bin/run`).Prints("mine")
	})
}

func TestALinkThatAPatternOutsideTheProjectFollowsStays(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline+`filesystem { write = ["~/lib"] }`)
		u.Sh(`mkdir -p lib/{conf,v1}; cd lib; echo s3cret | tee real > v1/key
			ln -s ../real conf/key; ln -s v1 current`).OK()
		p.Sh(`cd ~/lib; cat real v1/key; mv current z; mv z current`).Prints("s3cret\ns3cret")
		p.SetPolicy(offline + `filesystem {
			write = ["~/lib"]
			hide  = ["~/lib/conf/key", "~/lib/current/*"]
		}`)
		for _, flags := range [][]string{{"--review"}, nil} {
			p.With(flags...).Sh(`cd ~/lib; rm conf/key || rm current || perl -e 'rename("conf", "z") or exit 1'`).
				Fails()
		}
		p.Sh(`cd ~/lib; chmod 0 conf; cat real v1/key`).Fails().Lacks("s3cret")
		p.Sh(`cat ~/lib/real`).Exits(125).Has("lib/conf", "chmod u+rx")
	})
}

func TestACopyShowsNothingThatIsHidden(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const policy = `filesystem {
			copy = ["config", "~/.tool", "vault/a"]
			read = ["vault/b"]
		}`
		p := repository(u, "demo", policy, "mkdir config tool vault; echo plain | tee config/plain vault/a > vault/b")
		p.Outside(`echo s3cret | tee config/{prod.key,.env} tool/{prod.key,.env} vault/a > vault/b
			ln -s "$PWD/tool" ~/.tool`).OK()
		p.Sh(`cat config/prod.key ~/.tool/prod.key vault/a vault/b`).Prints("s3cret\ns3cret\ns3cret\ns3cret")
		ceiling(t, u, `hide = ["*/prod.key", "vault"]`)
		for _, flags := range [][]string{nil, {"--review"}} {
			p.With(flags...).Sh(`cat {config,~/.tool}/{prod.key,.env} vault/a vault/b || true
				echo more >> config/plain; cat config/plain`).
				Prints("plain\nplain\nplain\nmore")
		}
	})
}

func TestAnotherProjectsPolicyIsHeld(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const narrow = `project { network { mode = "none" } }`
		p := u.Project("demo", offline+`filesystem {
			write     = ["~/other"]
			unprotect = ["apps"]
		}`)
		dirs := []string{u.Path("other"), p.Path("apps/web")}
		for _, dir := range dirs {
			u.Write(dir+"/.sbx.hcl", narrow)
			u.Write(dir+"/plain.hcl", narrow)
		}
		p.Sh(`for dir; do echo | tee "$dir"/.sbx.hcl > "$dir"/plain.hcl; done`, dirs...).OK()
		for _, dir := range dirs {
			same(t, "the control", u.Read(dir+"/plain.hcl"), "\n")
			same(t, dir, u.Read(dir+"/.sbx.hcl"), narrow)
		}
		p.Sh(`mv apps/web apps/old || rm ~/other/.sbx.hcl`).Fails()
	})
}

func TestAWriteBelowAProtectedFolderIsHeld(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline+`filesystem {
			read  = [".github", "ci/jobs"]
			write = [".github/workflows", "ci/jobs/nightly"]
		}`)
		files := []string{".github/workflows/run", "ci/jobs/nightly/run"}
		for _, file := range files {
			p.Write(file, "")
		}
		p.Sh(`echo first | tee "$@"`, files...).OK()
		p.Outside(`cat "$@"`, files...).Prints("first\nfirst")
		ceiling(t, u, `protect = [".github", "ci"]`)
		p.Sh(`for file; do echo planted > "$file" || true; done`, files...).OK().Has("held", files[0])
		p.Outside(`cat "$@"`, files...).Prints("first\nfirst")
		for _, file := range files {
			p.Sh(`cat "$1"`, file).Prints("planted")
			u.Sbxctl("apply", p.Name, file).OK()
			p.Outside(`cat "$1"`, file).Prints("planted")
		}
	})
}

func TestADeniedFileGetsNoPrivateCopy(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "",
			"mkdir hooks; touch hooks/pre-commit; git config core.hooksPath hooks; git config http.extraHeader s3cret")
		const probe = `grep -rh s3cret .git/config /run/sbx-git .vscode`
		p.Sh(probe + " || true").Has("s3cret")
		p.Write(".vscode/key", "t0ken")
		ceiling(t, u, `deny = ["~/src/demo/.git/config", "~/src/demo/.vscode/key"]`)
		p.Sh("echo planted > hooks/pre-commit; " + probe).Fails().Lacks("s3cret")
		u.Sh(`grep -rls t0ken .local/state/sbx`).Fails().Lacks("key")
		p.Outside(`cat hooks/pre-commit; git config http.extraHeader`).Prints("s3cret")
	})
}

func TestUnprotectInsideAHeldFolderLiftsNoCeiling(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline+`filesystem {
			protect   = ["ci"]
			unprotect = ["ci/jobs", ".claude", "scripts"]
		}`)
		files := []string{"ci/jobs/run", "ci/jobs/a.yml", "ci/jobs/.sbx.hcl", ".claude/x/.sbx.hcl", "scripts/deploy"}
		for _, file := range append(files, "ci/jobs/free") {
			p.Write(file, "mine\n")
		}
		p.Outside(`ln -s scripts/deploy deploy`).OK()
		ceiling(t, u, `protect = ["ci/jobs/run", "ci/jobs/new", "ci/*/*.yml", "deploy"]`)
		for _, word := range []string{"one", "two"} {
			p.Sh(`echo `+word+` | tee ci/jobs/{free,new,`+word+`.yml} "$@"`, files...).OK().Has("held")
			p.Outside(`cat ci/jobs/free`).Prints(word) // the control
			p.Outside(`sort -u "$@"; ls ci/jobs`, files...).Prints("mine\na.yml\nfree\nrun")
			u.Sbxctl("diff", p.Name).Has(files...).Has("ci/jobs/new", word+".yml")
		}
		u.Sbxctl("apply", p.Name, files[0]).OK()
		u.Sbxctl("discard", p.Name).OK()
		p.Sh(`cat "$@"`, files[:2]...).Prints("two\nmine")
	})
}

func TestANewPolicyInASubfolderStays(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline+`filesystem { protect = ["**/.envrc"] }`)
		p.Sh(`mkdir web; echo 'project {}' | tee web/.sbx.hcl > web/.envrc`).OK()
		p.Outside(`ls -A web`).Prints(".sbx.hcl")
	})
}
