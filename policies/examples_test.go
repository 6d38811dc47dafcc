package policies

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"sbx/internal/model/fail"
)

func example(name string) string { return string(must(os.ReadFile("../examples/policies/" + name))) }

func TestTheExamplesPassCheck(t *testing.T) {
	files := must(filepath.Glob("../examples/policies/*.hcl"))
	if problems := newMachine(t).catalog().CheckFiles(files); len(files) != 5 || len(problems) > 0 {
		t.Error(files, problems)
	}
}

func TestTheExamplesDoWhatTheySay(t *testing.T) {
	m := newMachine(t)
	m.policy("solo", example("solo.hcl"))
	merge := func(name string) (*Policy, error) {
		catalog := m.catalog()
		return catalog.Merge(must(catalog.Find(name)), Run{Command: "claude", Backend: "systemd"})
	}
	wantHosts := func(name string, hosts ...string) {
		t.Helper()
		allowed := Values(must(merge(name)).Network.Allow)
		for _, host := range hosts {
			if !slices.Contains(allowed, host) {
				t.Errorf("%s does not allow %s", name, host)
			}
		}
	}
	wantHosts("shop", "api.stripe.com", "registry.npmjs.org", "api.anthropic.com")
	m.admin = example("team.hcl")
	wantHosts("platform", "artifacts.team.example", "*.staging.team.example", "proxy.golang.org")
	m.admin = example("company.hcl")
	_, err := merge("shop")
	wantError(t, err, fail.Denied, "api.stripe.com", "Ask in #dev-security.")
	m.demo("")
	wantHosts("demo", "git.corp.example", "api.anthropic.com")
}
