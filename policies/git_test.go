package policies

import (
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/fail"
)

func gitBlock(body string) string { return "network {\ngit \"git.test\" {\n" + body + "\n}\n}\n" }

func TestGitBlocksAreChecked(t *testing.T) {
	for body, want := range map[string]string{
		``:                                 "needs push or branches",
		`branches = []`:                    "push = [] for no push",
		`push = "acme/*"`:                  "needs a list",
		`push = ["https://git.test/acme"]`: "without the host",
		`push = ["git@git.test:acme/a"]`:   "without the host",
		`push = ["git.test/acme/a"]`:       "without the host",
		`push = [""]`:                      "not a pattern",
		`branches = ["!main"]`:             "not a pattern",
		`branches = ["agent/"]`:            "not a pattern",
	} {
		m := newMachine(t)
		m.demo(gitBlock(body))
		_, err := m.merge(Run{})
		wantError(t, err, fail.InvalidPolicy, want)
		if body != "" && strings.Contains(err.Error(), "needs push or branches") {
			t.Errorf("%s is also reported as missing: %v", body, err)
		}
	}
}

func TestOnlyTheProjectReplacesAGitBlockAndOnlyThatOfDefaults(t *testing.T) {
	m := newMachine(t)
	m.admin = "ceiling \"all\" {\n" + gitBlock(`push = ["acme/**"]`) + "}"
	m.policy("more", "defaults {\n"+gitBlock(`push = []`)+"}\npreset \"wide\" {\n"+gitBlock(`push = ["**"]`)+"}")
	m.write("src/demo/.sbx.hcl", "project {\n"+gitBlock(`branches = ["agent/**"]`)+"}")
	sets := func() (lines []string) {
		for _, rule := range m.merged(Run{}).GitRules() {
			layer, _, _ := strings.Cut(rule.Set, " ")
			lines = append(lines, layer+strings.TrimPrefix(rule.String(), "git.test"))
		}
		return lines
	}
	const preset, repository = `preset push ["**"]`, `repository push ["**"] branches ["agent/**"]`
	const ceiling = `ceiling push ["acme/**"]`
	m.demo(`use = ["wide"]`)
	wantList(t, sets(), "defaults push []", preset, repository, ceiling)
	m.demo("use = [\"wide\"]\n" + gitBlock(`push = ["/acme/shop.git"]`))
	wantList(t, sets(), preset, repository, `project push ["acme/shop"]`, ceiling)

	m.demo(`network { mode = "host" }`)
	_, err := m.merge(Run{})
	wantError(t, err, fail.Denied, "would bypass")
}

func TestOnlyTheUserReplacesAnExclusiveSecret(t *testing.T) {
	m := newMachine(t)
	const plain = `secret "GH_TOKEN" { hosts = ["github.com"] }`
	m.policy("more", "defaults {\nsecret \"GH_TOKEN\" {\nhosts = [\"github.com\"]\nexclusive = true\n}\n}")
	m.write("src/demo/.sbx.hcl", "project {\n"+plain+"\n}")
	m.demo(`use = ["github"]`)
	catalog := m.catalog()
	repo := must(catalog.Repository(must(catalog.Find("demo"))))
	m.write(strings.TrimPrefix(repo.TrustFile, m.home), repo.Fingerprint)
	exclusive := func() bool {
		return slices.ContainsFunc(m.merged(Run{}).Secrets, func(s Secret) bool { return s.Exclusive })
	}
	if !exclusive() {
		t.Error("a preset or the repository replaced it")
	}
	wantList(t, m.merged(Run{}).Notes(), "left out what .sbx.hcl says about the secret GH_TOKEN, because "+
		m.path(".config/sbx/projects/more.hcl")+":2 makes it exclusive")
	if m.demo(plain); exclusive() {
		t.Error("the project did not replace it")
	}
	m.demo(`secret "GH_TOKEN" { exclusive = true }`)
	_, err := m.merge(Run{})
	wantError(t, err, fail.InvalidPolicy, "needs hosts")
}
