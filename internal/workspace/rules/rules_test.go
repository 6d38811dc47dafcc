package rules

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

// project returns the rules of a project in /p, with /w as another writable folder.
func project(guard plan.Guard) *Rules {
	guard.Found.Roots = []string{"/p", "/w"}
	return New("/p", guard)
}

func list(patterns ...string) []string { return patterns }

func hidden(r *Rules, path string) Level {
	level, _ := r.Hidden(path, false)
	return level
}

func TestHidden(t *testing.T) {
	r := project(plan.Guard{
		Hide:       list("secrets", "**/*.pem", ".env.prod"),
		AlwaysHide: list("hr", "secrets/root.pem"),
		Reveal:     list("secrets/public", "dev/.env", "hr", "secrets/root.pem"),
		Outside:    plan.Patterns{Hide: list("/w/*.key"), Reveal: list("/w/open.key"), AlwaysHide: list("/w/pay")},
	})
	for _, c := range []struct {
		path    string
		level   Level
		pattern string
	}{
		{"/p/main.go", None, ""},
		{"/p/.env", Default, "**/.env"},
		{"/p/a/b/.env.local", Default, "**/.env.*"},
		{"/p/.npmrc", Default, "**/.npmrc"},
		{"/p/.envrc", None, ""},
		{"/p/.env.example", None, ""},
		{"/p/.env.local.SAMPLE", None, ""},
		{"/p/a/node_modules/b/.env", None, ""},
		{"/w/.env", None, ""},
		{"/p2/.env", None, ""},
		{"/p/.env.prod", Strict, ".env.prod"},
		{"/p/secrets/a/b", Strict, "secrets"},
		{"/p/node_modules/a.pem", Strict, "**/*.pem"},
		{"/p/secrets/public/a", None, ""},
		{"/p/dev/.env", None, ""},
		{"/p/hr/pay", Always, "hr"},
		{"/p/secrets/root.pem", Always, "secrets/root.pem"},
		{"/w/a.key", Strict, "/w/*.key"},
		{"/w/open.key", None, ""},
		{"/w/pay", Always, "/w/pay"},
	} {
		if level, pattern := r.Hidden(c.path, false); level != c.level || pattern != c.pattern {
			t.Errorf("%s has level %d by %q, want %d by %q", c.path, level, pattern, c.level, c.pattern)
		}
	}
	if level, _ := r.Hidden("/p/.env", true); level != None {
		t.Error("a virtual environment named .env is hidden")
	}
}

func TestProtected(t *testing.T) {
	r := project(plan.Guard{
		Protect:       list("ci/*.yml", ".claude/settings.json", "docs"),
		AlwaysProtect: list("Makefile"),
		Unprotect:     list(".idea", "docs/drafts", "Makefile", plan.RepoFile),
		Outside:       plan.Patterns{Protect: list("/w/bin")},
	})
	const policy, checkout = "/" + plan.RepoFile, "/p/" + Worktrees + "/fix"
	for path, want := range map[string]Protection{
		"/p":                         {},
		"/p/main.go":                 {},
		"/p/.envrc":                  {Default, "/p/.envrc", false},
		"/w/.envrc":                  {Default, "/w/.envrc", false},
		"/p/sub/.envrc":              {},
		"/other/.envrc":              {},
		"/p/.vscode/a/tasks.json":    {Default, "/p/.vscode", false},
		"/p/.github/hooks/a.json":    {Default, "/p/.github/hooks", false},
		"/p/.github/workflows/a.yml": {},
		"/p/lefthook-local.toml":     {Default, "/p/lefthook-local.toml", false},
		"/p/.lefthook.json":          {Default, "/p/.lefthook.json", false},
		"/p/ci/a.yml":                {Strict, "/p/ci/a.yml", false},
		"/w/bin/tool":                {Strict, "/w/bin", false},
		"/p/.claude/settings.json":   {Strict, "/p/.claude", false},
		"/p/.idea/workspace.xml":     {},
		"/p/docs/drafts/a":           {},
		"/p/Makefile":                {Always, "/p/Makefile", false},
		checkout + "/main.go":        {},
		checkout + "/.claude/a":      {Default, checkout + "/.claude", false},
		"/p" + policy:                {Always, "/p" + policy, true},
		"/p/a/b" + policy:            {Always, "/p/a/b" + policy, true},
		"/p/a/b/c" + policy:          {Default, "/p/a/b/c" + policy, true},
		"/p/node_modules/a" + policy: {Default, "/p/node_modules/a" + policy, true},
		"/p/docs" + policy:           {Always, "/p/docs", false},
	} {
		if got := r.Protected(path); got != want {
			t.Errorf("%s has %+v, want %+v", path, got, want)
		}
	}
	for path, want := range map[string]bool{"/p/.idea/a": true, "/p/Makefile": false, "/p/main.go": false} {
		if r.Excepted(path) != want {
			t.Errorf("Excepted(%s) is not %v", path, want)
		}
	}
}

// The index is searched only below these prefixes, so a default that lacks one would never count as staged.
func TestEveryDefaultIsProtectedAndHasAPrefix(t *testing.T) {
	r := project(plan.Guard{})
	var check func(text string)
	check = func(text string) {
		alternatives := firstBraces(text)
		for _, each := range alternatives {
			check(each)
		}
		if alternatives != nil {
			return
		}
		path := filepath.Join("/w", strings.ReplaceAll(text, "*", "x"))
		if got := r.Protected(path); got.Level != Default {
			t.Errorf("%s has %+v", path, got)
		}
		if !slices.ContainsFunc(r.DefaultPrefixes(), func(p string) bool { return strings.HasPrefix(path, p) }) {
			t.Errorf("%s has no prefix", path)
		}
	}
	for _, text := range DefaultProtect {
		check(text)
	}
}

func TestProtectedLink(t *testing.T) {
	r := project(plan.Guard{
		Protect:       list("apps/*/run.sh", "**/*.hook"),
		AlwaysProtect: list("ci/main.yml"),
		Unprotect:     list("apps/free", "ci"),
	})
	for _, c := range []struct {
		link, target string
		want         Level
	}{
		{"/p/.envrc", "/p/other", Default},
		{"/p/.github", "/p/other", Default},
		{"/p/apps", "/p/other", Strict},
		{"/p/apps/new", "/p/other", Strict},
		{"/p/apps/new", "/p/apps/old", None}, // the same patterns apply there
		{"/p/lib", "/p/other", None},
		{"/p/lib", "/w/other", Strict}, // where **/*.hook does not apply
		{"/p/apps/free", "/p/other", None},
		{"/p/ci", "/p/other", Always},
		{"/other/link", "/p/other", None},
	} {
		got := r.ProtectedLink(c.link, c.target)
		if got.Level != c.want || c.want != None && got.Root != c.link {
			t.Errorf("%s -> %s has %+v, want level %d", c.link, c.target, got, c.want)
		}
	}
}

func TestProtectThrough(t *testing.T) {
	for _, c := range []struct {
		link, target, path string
		want               Level
	}{
		{"/p/.envrc", "/p/scripts/env", "/p/scripts/env", Default},
		{"/p/.vscode/a/b", "/w/shared", "/w/shared/c", Default},
		{"/p/.github", "/p/meta", "/p/meta/hooks/a.json", Default},
		{"/p/apps/new", "/w/app", "/w/app/run.sh", Strict},
		{"/p/ci", "/p/real", "/p/real/main.yml", Always},
		{"/p/" + plan.RepoFile, "/p/policy", "/p/policy", Always},
		{"/p/apps/free", "/w/app", "/w/app/run.sh", None},
		{"/p/lib", "/p/other", "/p/other", None},
		{"/p/.vscode/top", "/p", "/p/main.go", None},
		{"/p/.vscode/root", "/", "/p/main.go", None},
	} {
		r := project(plan.Guard{
			Protect: list("apps/*/run.sh"), AlwaysProtect: list("ci/main.yml"), Unprotect: list("apps/free", "ci"),
		})
		version := r.Version()
		news := r.ProtectThrough(c.link, c.target)
		if got := r.Protected(c.path).Level; got != c.want || news != (c.want != None) {
			t.Errorf("after %s -> %s, %s has level %d, want %d; news is %v",
				c.link, c.target, c.path, got, c.want, news)
		}
		if changed := r.Version() != version; changed != news || r.ProtectThrough(c.link, c.target) {
			t.Errorf("%s -> %s is news twice, or the version does not follow it", c.link, c.target)
		}
	}
}

func TestProtectionFollowsAChainOfLinksAndNoFurther(t *testing.T) {
	r := project(plan.Guard{Protect: list("apps/*/bin/run")})
	r.ProtectThrough("/p/apps/a", "/p/first")
	r.ProtectThrough("/p/first/bin", "/p/second")
	for path, want := range map[string]Level{"/p/second/run": Strict, "/p/second/other": None, "/p/first/run": None} {
		if got := r.Protected(path).Level; got != want {
			t.Errorf("%s has level %d, want %d", path, got, want)
		}
	}
}

func TestAlsoOnlyRaisesALevel(t *testing.T) {
	r := project(plan.Guard{})
	got := []bool{
		r.Also("/p/.envrc", Default), r.Also("/p/[a]", Default), r.Also("/p/[a]/b", Default),
		r.Also("/p/[a]", Strict), r.Also("/p/[a]", Default),
	}
	if want := []bool{false, true, false, true, false}; !slices.Equal(got, want) {
		t.Errorf("the news are %v, want %v", got, want)
	}
	if r.Protected("/p/[a]/b").Level != Strict || r.Protected("/p/a").Level != None {
		t.Error("the path was not taken literally")
	}
}

func TestHideThrough(t *testing.T) {
	for _, c := range []struct {
		link, target, path string
		want               Level
	}{
		{"/p/key", "/p/real", "/p/real", Strict},
		{"/p/certs", "/w/certs", "/w/certs/a.pem", Strict},
		{"/p/hr", "/p/real", "/p/real/pay", Always},
		{"/p/certs/public.pem", "/p/real", "/p/real", None},
		{"/p/lib", "/p/real", "/p/real", None},
		{"/p/key", "/p", "/p/main.go", None},
	} {
		r := project(plan.Guard{
			Hide: list("key", "certs/*.pem"), AlwaysHide: list("hr"),
			Reveal: list("certs/public.pem", "hr", "real/pay"),
		})
		want := c.want != None
		passes, news := r.HideThrough(c.link, c.target)
		if got := hidden(r, c.path); got != c.want || passes != want || news != want {
			t.Errorf("after %s -> %s, %s has level %d, want %d; passes is %v and news %v",
				c.link, c.target, c.path, got, c.want, passes, news)
		}
		if passes, news = r.HideThrough(c.link, c.target); passes != want || news {
			t.Errorf("the second time, %s -> %s gives passes %v and news %v", c.link, c.target, passes, news)
		}
	}
}

func TestContinues(t *testing.T) {
	r := project(plan.Guard{
		Hide: list("data/**/*.pem", "conf/key"), Protect: list("apps/*/run.sh"),
		Outside: plan.Patterns{Hide: list("/w/a/*.key")},
	})
	r.Also("/p/deep/er/file", Default)
	for _, c := range []struct {
		dir              string
		continues, fixed bool
	}{
		{"/p", true, false},
		{"/p/src", false, true},
		{"/p/.github", true, false},
		{"/p/.github/workflows", false, true},
		{"/p/data/a/b", true, true},
		{"/p/apps/a", true, true},
		{"/p/apps/a/b", false, true},
		{"/p/conf", true, false},
		{"/p/deep", true, false},
		{"/w/a", true, false},
		{"/other", false, true},
	} {
		if continues, fixed := r.Continues(c.dir); continues != c.continues || fixed != c.fixed {
			t.Errorf("%s gives %v and %v, want %v and %v", c.dir, continues, fixed, c.continues, c.fixed)
		}
	}
}

func TestDecodedRulesGiveTheSameAnswers(t *testing.T) {
	r := project(plan.Guard{
		Hide: list("keys"), Reveal: list(".env"), AlwaysHide: list("hr"),
		Protect: list("apps/*/run.sh"), Unprotect: list(".idea"), AlwaysProtect: list("Makefile"),
		Outside: plan.Patterns{Hide: list("/w/key"), AlwaysProtect: list("/w/bin")},
	})
	r.ProtectThrough("/p/apps/a", "/p/\xff")
	decoded, err := Decode(r.Encode())
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range list(
		"/p/keys", "/p/.env", "/p/hr", "/p/apps/b/run.sh", "/p/.idea", "/p/Makefile", "/w/key", "/w/bin", "/w/.envrc",
		"/p/\xff/run.sh",
	) {
		if hidden(decoded, path) != hidden(r, path) || decoded.Protected(path) != r.Protected(path) {
			t.Errorf("%q is treated differently", path)
		}
	}
	if decoded.Version() != r.Version() {
		t.Error("the version has changed")
	}
}

func TestDecodeKeepsWhatAnEarlierVersionHeld(t *testing.T) {
	found := map[string][]string{"Roots": {"/p"}, "Held": {"/p/hooks"}, "Absent": {"/p/new"}, "Checkouts": {"/p"}}
	data, err := wire.Marshal(map[string]any{"Dir": "/p", "found": found})
	if err != nil {
		t.Fatal(err)
	}
	r, err := Decode(string(data))
	if err != nil || r.Protected("/p/hooks/a").Level != Default || r.Protected("/p/new").Level != Default {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestDecodeRefusesDamagedRules(t *testing.T) {
	whole := project(plan.Guard{}).Encode()
	for _, data := range list("", "text", whole[:len(whole)-1]) {
		if _, err := Decode(data); err == nil {
			t.Errorf("%q was decoded", data)
		}
	}
}
