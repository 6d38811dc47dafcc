package policies

import (
	"testing"

	"sbx/internal/model/fail"
)

func TestSnapshotsAreOnUnlessTheUserTurnsThemOff(t *testing.T) {
	m := newMachine(t)
	m.demo("")
	on := m.merged(Run{})
	if !on.Snapshot.Value || m.merged(Run{NoSnapshot: true}).Snapshot.Value {
		t.Error("snapshots must be on by default, and off with the flag")
	}
	m.write("src/demo/"+RepoFile, "project { snapshot = false }")
	wantList(t, m.lines(m.merged(Run{}).Entries()))
	wantList(t, m.lines(m.repository().Widens), "snapshot false")
	m.trust()
	off := m.merged(Run{})
	wantList(t, m.lines(off.Entries()), "snapshot false")

	m.admin = "defaults { snapshot = false }"
	m.write("src/demo/"+RepoFile, "project { snapshot = true }")
	wantList(t, m.lines(m.merged(Run{}).Entries()), "snapshot true")

	digest := on.Digest()
	on.Snapshot = Value[bool]{}
	if digest != on.Digest() || digest == off.Digest() {
		t.Error("only snapshot = false may change the digest")
	}
}

func TestACeilingKeepsSnapshotsOn(t *testing.T) {
	m := newMachine(t)
	m.admin = `ceiling "staff" { snapshot = true }`
	m.demo("snapshot = false")
	_, err := m.merge(Run{})
	wantError(t, err, fail.Denied, "demo.hcl:3 asks for it", "admin.hcl:1 sets snapshot = true")

	m.policy("p", `preset "p" { snapshot = false }`)
	m.demo(`use = ["p"]`)
	p := m.merged(Run{})
	if !p.Snapshot.Value || len(p.LeftOut) != 1 {
		t.Errorf("snapshot is %v, and left out: %v", p.Snapshot, p.LeftOut)
	}
	_, err = m.merge(Run{NoSnapshot: true})
	wantError(t, err, fail.Denied, "--no-snapshot asks for it")

	made := planOf(p)
	must(m.loadAdmin().Enforce(made, m.subject(), ""))
	made.Snapshot = false
	_, err = m.loadAdmin().Enforce(made, m.subject(), "")
	wantError(t, err, fail.Denied, "the plan asks for it")

	m.admin = `ceiling "staff" { snapshot = false }`
	m.merged(Run{NoSnapshot: true})
}
