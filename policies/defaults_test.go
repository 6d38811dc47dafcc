package policies

import (
	"os"
	"strings"
	"testing"

	"sbx/internal/model/fail"
)

func TestYourDefaultsLieOverTheAdministratorsAndUnderPresets(t *testing.T) {
	m := newMachine(t)
	m.admin = "defaults {\nenv { set = { A = \"admin\", B = \"admin\", C = \"admin\" } }\n}"
	m.policy("mine", `defaults {
  use = ["tools"]
  env { set = { B = "mine", C = "mine" } }
}
preset "tools" {
  env { set = { C = "preset" } }
}`)
	m.demo("")
	want := []string{"use tools", "env.set A=admin", "env.set B=mine", "env.set C=preset"}
	wantList(t, m.lines(m.merged(Run{}).Entries()), want...)
	wantList(t, m.lines(must(m.catalog().Merge(Unregistered(m.path("src")), Run{})).Entries()), want...)
}

func TestYourDefaultsStayWithinTheCeilings(t *testing.T) {
	m := newMachine(t)
	m.admin = "ceiling \"c\" {\nnested = false\nnetwork { allow = [\"a.example\"] }\n}"
	m.policy("mine", "defaults {\nnested = true\nnetwork { allow = [\"a.example\", \"b.example\"] }\n}")
	m.demo("")
	p := m.merged(Run{})
	wantList(t, m.lines(p.Entries()), "network.allow a.example")
	if len(p.LeftOut) != 2 {
		t.Errorf("left out %v", p.LeftOut)
	}
}

func TestABrokenFileThatMayHoldDefaultsStopsEveryProject(t *testing.T) {
	for broken, stops := range map[string]bool{
		"defaults {":                            true,
		byteOrderMark + "defaults\r\n{}":        true,
		"defaults { nested = 1 }":               true,
		"defaults {}\nproject \"other\" {}":     true,
		"preset \"unclosed {}\r\n\tdefaults {}": true,
		"preset \"a\" {} defaults {}":           true,
		"/* mine */ defaults \"all\" {":         true,
		"default {}":                            true,
		"Defaults = {}":                         true,
		"\xff\xfe" + strings.Join(strings.Split("defaults {}", ""), "\x00"): true,
		"# defaults {\npreset \"other\" {":                                  false,
		"preset \"defaults\" {\n use = [\"defaults\"]":                      false,
	} {
		m := newMachine(t)
		m.demo("")
		m.policy("other", broken)
		if _, err := m.merge(Run{}); stops != (err != nil) {
			t.Errorf("%q: got %v", broken, err)
		} else if stops {
			wantError(t, err, fail.InvalidPolicy, "other.hcl:", "may hold your defaults")
		}
	}
	m := newMachine(t)
	check(t, os.Symlink("nowhere", strings.Replace(m.demo(""), "demo.hcl", "other.hcl", 1)))
	_, err := m.merge(Run{})
	wantError(t, err, fail.InvalidPolicy, "cannot read the file", "may hold your defaults")
}

func TestCheckFindsAnUnknownPresetInYourDefaults(t *testing.T) {
	m := newMachine(t)
	m.policy("mine", `defaults { use = ["githb"] }`)
	if problems := m.catalog().Check(); len(problems) != 1 || !strings.Contains(problems[0].Message, `"github"`) {
		t.Errorf("got %v", problems)
	}
}

func TestTheAdministratorsDefaultsChooseByUserAndGroup(t *testing.T) {
	for who, applies := range map[string]bool{
		``: true, `users = ["dev"]`: true, `groups = ["500"]`: true, `except_users = ["root"]`: true,
		`users = ["root"]`: false, `groups = ["root"]`: false, `except_users = ["dev"]`: false,
		`groups = ["no-such-group"]`: false,
	} {
		m := newMachine(t)
		m.admin = "defaults {\n" + who + "\nnested = true\n}"
		m.demo("")
		if got := m.merged(Run{}).Nested.Value; got != applies {
			t.Errorf("with %s: nested = %v", who, got)
		}
	}
	m := newMachine(t)
	m.policy("mine", `defaults { users = ["dev"] }`)
	m.demo("")
	_, err := m.merge(Run{})
	wantError(t, err, fail.InvalidPolicy, `"users" is unknown here`)
}
