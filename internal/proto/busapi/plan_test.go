package busapi

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

func somePlan() plan.Plan {
	rule := func(host, file string, line int) plan.Rule {
		return plan.Rule{Host: host, Origin: plan.Origin{File: file, Line: line}}
	}
	return plan.Plan{ID: "id", Home: "/home/\xff", Network: plan.Network{
		Allow: []plan.Rule{rule("a", "", 0), rule("b", "one", 1), rule("c", "one", 2), rule("d", "two", 2), rule("e", "one", 3)},
		Deny:  []plan.Rule{rule("f", "one", 4)},
	}}
}

func pack(t testing.TB, v any) string {
	t.Helper()
	data, err := wire.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return Pack(data)
}

func TestAPlanArrivesAsItWas(t *testing.T) {
	p := somePlan()
	packed, err := PackPlan(&p)
	if err != nil {
		t.Fatal(err)
	}
	for form, argument := range map[string]string{"packed": packed, "plain, as release 0.1.0 sends it": pack(t, p)} {
		if got, err := DecodePlan(argument); err != nil || !reflect.DeepEqual(got, somePlan()) {
			t.Errorf("%s: %+v, %v", form, got.Network, err)
		}
	}
}

func TestAnAllowlistCannotGrowPastTheLimitsAsItIsUnpacked(t *testing.T) {
	many := func(file string, count int) fileRules {
		return fileRules{File: file, Lines: make([]int, count), Hosts: slices.Repeat([]string{"a"}, count)}
	}
	if _, err := DecodePlan(pack(t, packedPlan{Allow: []fileRules{many(strings.Repeat("f", 100), plan.MaxRules)}})); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	for fault, rules := range map[string][]fileRules{
		"a line is missing": {{Hosts: []string{"a"}}},
		"too many":          {many("", plan.MaxRules), many("", 1)},
		"a long name often": {many(strings.Repeat("f", 1<<20), 100)},
	} {
		if _, err := DecodePlan(pack(t, packedPlan{Allow: rules})); err == nil {
			t.Errorf("%s: accepted", fault)
		}
	}
}

func FuzzDecodePlan(f *testing.F) {
	data, _ := wire.Marshal(packedPlan{Plan: somePlan(), Allow: []fileRules{{File: "f", Lines: []int{1}, Hosts: []string{"a"}}}})
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := DecodePlan(Pack(data))
		if err != nil || len(p.Network.Allow) > 100 {
			return
		}
		packed, _ := PackPlan(&p)
		if again, err := DecodePlan(packed); err != nil || !slices.Equal(again.Network.Allow, p.Network.Allow) {
			t.Errorf("%v comes back as %v, %v", p.Network.Allow, again.Network.Allow, err)
		}
	})
}
