package planner

import (
	"slices"
	"testing"

	"sbx/internal/workspace/rules"
)

func TestThePresetStrictProtectsTheWholeDefaultList(t *testing.T) {
	f := newFixture(t)
	f.project("demo", `use = ["strict"]`)
	result, err := Build(f.req)
	check(t, err)
	got := slices.Sorted(slices.Values(result.Plan.Guard.Protect))
	want := slices.Sorted(slices.Values(rules.DefaultProtect))
	if !slices.Equal(got, want) {
		t.Errorf("policies/builtin/strict.hcl protects\n%q\nand the default list is\n%q", got, want)
	}
}
