//go:build system

package jobs_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/docker"
	"sbx/tests/bed/runs"
)

// manual returns the commands in a section of docs/jobs.md.
func manual(t *testing.T, heading string) string {
	t.Helper()
	block := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```sh\n(.*?)```")
	found := block.FindStringSubmatch(bed.Root(t).Read(bed.Source("docs/jobs.md")))
	if found == nil {
		t.Fatalf("docs/jobs.md has no commands under %q", heading)
	}
	return found[1]
}

const repository = `git init -q; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first`

func TestTheManualsScriptsCollectWhatAgentsDid(t *testing.T) {
	t.Parallel()
	api := bed.Anthropic(t)
	t.Run("side by side", func(t *testing.T) {
		t.Parallel()
		u := bed.NewUser(t)
		p := u.Project("shop", "")
		p.Outside(repository).OK()
		p.SetSecret("ANTHROPIC_API_KEY", "key")
		for _, task := range []string{"fix-login", "add-search"} {
			u.Write("tasks/"+task+".md", "RUN: git branch --show-current")
		}
		u.Sh(manual(t, "Run tasks side by side")).OK().Has("RESULT fix-login", "RESULT add-search")
	})
	t.Run("CI", func(t *testing.T) {
		t.Parallel()
		u := bed.NewUser(t)
		u.Write("checkout/task.md", "RUN: echo fixed | tee fix.txt")
		u.Env = append(u.Env, "ANTHROPIC_API_KEY=ci-key", "ARTIFACTS="+u.Mkdir("artifacts"))
		u.Sh("cd checkout; " + repository + "\n" + manual(t, "A CI job")).OK()
		u.Sh("cat artifacts/answer.txt artifacts/changes.patch").Has("RESULT fixed", "+fixed")
		if !api.Saw("X-Api-Key", "ci-key") {
			t.Error("the provider did not get the key")
		}
	})
}

// This one is not parallel, because useradd replaces /etc/passwd.
func TestTheManualsTimerRunsUnderASystemAccount(t *testing.T) {
	root := bed.Root(t)
	t.Cleanup(func() {
		root.Sh(`systemctl disable --now nightly.timer; systemctl stop nightly; userdel --force --remove nightly
			rm -rf /etc/systemd/system/nightly.* /etc/polkit-1/rules.d/50-nightly.rules; systemctl daemon-reload`)
	})
	root.Sh(manual(t, "A systemd timer")).OK()
	root.Write("/var/lib/nightly/shop/Makefile", "report:\n\techo \"by $$(id -un) in $$SBX_ID\" | tee report\n")
	root.Write("/etc/systemd/system/nightly.timer.d/now.conf", "[Timer]\nOnActiveSec=1ms\nAccuracySec=1ms\n")
	root.Run("chown", "-R", "nightly:", "/var/lib/nightly").OK()
	bed.Eventually(t, "polkit to read the rule", func() bool {
		return root.Sh(`runuser -u nightly -- sh -c 'pkcheck --action-id io.sbx.start --process $$'`).Status == 0
	})
	root.Sh("systemctl daemon-reload; systemctl restart nightly.timer").OK()
	bed.Eventually(t, "the service to finish", func() bool {
		return root.Exists("/var/lib/nightly/shop/report") &&
			root.Run("systemctl", "is-active", "nightly").Out() == "inactive"
	})
	report := strings.TrimSpace(root.Read("/var/lib/nightly/shop/report"))
	runs.Ends(t, root, strings.TrimPrefix(report, "by nightly in "), 0, "exit")
	bed.Eventually(t, "the output to reach the journal", func() bool {
		return strings.Contains(root.Run("journalctl", "-u", "nightly").Stdout, report)
	})
}

// inService runs a script in a service with these settings.
func inService(t *testing.T, script string, settings ...string) bed.Result {
	t.Helper()
	args := []string{"--quiet", "--wait", "--pipe", "--collect"}
	for _, setting := range settings {
		args = append(args, "--property="+setting)
	}
	return bed.Root(t).Run("systemd-run", append(args, "sh", "-ec", script)...)
}

func TestPrivateTmpWorksOrIsNamed(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Project("demo", runs.Offline)
		user, start := "User="+u.Name, "sbxctl start --backend "+u.Backend
		inService(t, start+" --detach --output /tmp/out demo echo kept; sbxctl wait demo; cat /tmp/out",
			user, "PrivateTmp=yes").OK().Has("kept")

		dir := "/tmp/" + u.Name
		u.Write(dir+"/whose", "the host's")
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		script := fmt.Sprintf(`[ -e %[1]s ] || { mkdir %[1]s; echo private > %[1]s/whose; }
			%[2]s %[1]s cat whose`, dir, start)
		inService(t, script, user, "ProtectSystem=strict", "ReadWritePaths=/tmp /home").Prints("the host's")
		if u.Backend == bed.Rootless {
			inService(t, script, user, "PrivateTmp=yes").Prints("private")
			return
		}
		inService(t, script, user, "PrivateTmp=yes").Exits(125).Has("PrivateTmp=yes")
		inService(t, script, user, "PrivateTmp=yes", "ProtectProc=invisible").Exits(125).Has("PrivateTmp=yes")
	})
}

func TestDynamicUserIsNamed(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{bed.Systemd, bed.Rootless} {
		inService(t, "cd /tmp; sbxctl start --backend "+backend+" . true", "DynamicUser=yes").
			Exits(125).Has("openat2", "DynamicUser=yes")
	}
}

func TestTheManualsContainerRunsASandbox(t *testing.T) {
	t.Parallel()
	image := docker.Busybox(t)
	u := bed.NewUser(t)
	u.AddSubordinateIDs()
	docker.StartEngine(t, u)
	u.Write("work/Makefile", "test:\n\t! test -e /outside\n\techo \"in $$SBX_ID\" > result\n")
	u.Sh(image.Import("my-image")).OK()
	// The box's /usr stands in for the programs of an image.
	const contents = "--rm -v /usr:/usr:ro -v /opt:/outside -e HOME=/root"
	script := "cd work; " + strings.Replace(manual(t, "In a container"), "--rm", contents, 1)
	u.Sh(regexp.MustCompile(`--security-opt \S+`).ReplaceAllString(script, "")).Exits(125).Has("--security-opt")
	u.Sh(script).OK()
	u.Sh("cat work/result").Has("in ")
}
