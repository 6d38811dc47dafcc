package monitor

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
)

func TestASandboxCannotGrowTheHostsConfigUntilStartsFail(t *testing.T) {
	for size, carried := range map[int]bool{2 << 10: true, git.MaxConfigSize - 200: false} {
		dir, places := repository(t, "git remote add origin /nonexistent")
		p := planFor(dir, plan.Guard{})
		if _, err := Prepare(p, places, Options{}); err != nil {
			t.Fatal(err)
		}
		run := begin(t, p)
		link := plan.MountAt(p.Mounts, dir+"/.git/config")
		copied := plan.MountAt(p.Mounts, string(link.Data)).Source + "/config"
		config, _ := os.ReadFile(copied)
		for i := 0; len(config) < size; i++ {
			config = fmt.Appendf(config, "[branch \"b%d\"]\nremote=origin\nmerge=refs/heads/b%[1]d\n", i)
		}
		if err := os.WriteFile(copied, config, 0o600); err != nil {
			t.Fatal(err)
		}
		notes, _ := run.Finish()
		onHost, _ := os.ReadFile(dir + "/.git/config")
		if strings.Contains(string(onHost), "refs/heads/b1") != carried || (len(notes) == 0) != carried {
			t.Errorf("after a copy of %d bytes, the host's file has %d, and the notes are %q", size, len(onHost), notes)
		}
		if _, err := Prepare(planFor(dir, plan.Guard{}), places, Options{}); err != nil {
			t.Errorf("the next start fails: %v", err)
		}
	}
}

func TestABadIncludeIsReportedWithTheFileThatIncludesIt(t *testing.T) {
	dir, places := repository(t, "echo 'my own notes' > ../notes; git config 'includeIf.gitdir:/x/.path' ../../notes")
	_, err := Prepare(planFor(dir, plan.Guard{}), places, Options{})
	if err == nil || !strings.Contains(fail.From(err).Hint, "remove that include from "+dir+"/.git/config") {
		t.Errorf("got %+v", fail.From(err))
	}
}

func TestABrokenNestedRepositoryCanBeUnprotectedAsTheHintSays(t *testing.T) {
	const config = "testdata/bad/.git/config"
	dir, places := repository(t, "git init -q testdata/bad; echo '[broken' >> "+config)
	_, err := Prepare(planFor(dir, plan.Guard{}), places, Options{})
	if err == nil || !strings.Contains(fail.From(err).Hint, `unprotect = ["`+config+`"]`) {
		t.Errorf("got %+v", fail.From(err))
	}
	if _, err := Prepare(planFor(dir, plan.Guard{Unprotect: []string{config}}), places, Options{}); err != nil {
		t.Errorf("with that line of policy: %v", err)
	}
}

func TestNoHintLiftsTheProtectionOfTheProjectsOwnRepository(t *testing.T) {
	for _, script := range []string{
		`echo '[broken' >> .git/config`,
		`git init -q '**'; echo '[broken' >> '**/.git/config'`,
		`git init -q --bare '.git/modules/**'; echo '[broken' >> '.git/modules/**/config'`,
	} {
		dir, places := repository(t, script)
		_, err := Prepare(planFor(dir, plan.Guard{}), places, Options{})
		if err == nil || strings.Contains(fail.From(err).Hint, "unprotect") {
			t.Errorf("%s gives %+v", script, fail.From(err))
		}
	}
}
