package plan_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

func valid() *plan.Plan {
	return &plan.Plan{
		ID: plan.NewID(), Home: "/home/u", Project: plan.Project{Name: "p", Key: "p", Dir: "/p"},
		Command: plan.Command{Args: []string{"true"}, Dir: "/p"},
		Mounts:  []plan.Mount{{Kind: plan.Write, Source: "/p", Target: "/p"}},
		Network: plan.Network{Mode: plan.ModeAllowlist, Allow: []plan.Rule{{Host: "a.example"}}},
		Secrets: []plan.Secret{{Name: "KEY", As: plan.AsEnv}},
	}
}

func TestValidateRefusesWhatRootMustNotUse(t *testing.T) {
	if err := valid().Validate(); err != nil {
		t.Fatal("the control failed:", err)
	}
	for what, spoil := range map[string]func(*plan.Plan){
		"an id with a path":      func(p *plan.Plan) { p.ID = "../../etc/ab" },
		"a key with a path":      func(p *plan.Plan) { p.Project.Key = "a/../../1001" },
		"a key of dots":          func(p *plan.Plan) { p.Project.Key = ".." },
		"the default key":        func(p *plan.Plan) { p.Project.Key = plan.DefaultKey },
		"a secret with a path":   func(p *plan.Plan) { p.Secrets[0].Name = "a/../b" },
		"an unknown delivery":    func(p *plan.Plan) { p.Secrets[0].As = "mail" },
		"an unclean source":      func(p *plan.Plan) { p.Mounts[0].Source = "/p/../etc" },
		"a relative target":      func(p *plan.Plan) { p.Mounts[0].Target = "p" },
		"a zero byte":            func(p *plan.Plan) { p.Mounts[0].Source = "/p\x00/x" },
		"a mount on the root":    func(p *plan.Plan) { p.Mounts[0].Target = "/" },
		"an unknown kind":        func(p *plan.Plan) { p.Mounts[0].Kind = "raw" },
		"too many mounts":        func(p *plan.Plan) { p.Mounts = slices.Repeat(p.Mounts, plan.MaxMounts+1) },
		"a relative guard path":  func(p *plan.Plan) { p.Guard.Writable = []string{"x"} },
		"an unknown mode":        func(p *plan.Plan) { p.Network.Mode = "" },
		"a host with a line end": func(p *plan.Plan) { p.Network.Allow[0].Host = "a\nb" },
		"no number of cpus":      func(p *plan.Plan) { p.Limits.CPUs = math.NaN() },
		"no command":             func(p *plan.Plan) { p.Command.Args = nil },
	} {
		p := valid()
		if spoil(p); p.Validate() == nil {
			t.Errorf("%s passes", what)
		}
	}
}

func TestNoMountIsCoveredByALaterParent(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for range 500 {
		mounts := make([]plan.Mount, 12)
		for i := range mounts {
			for range 1 + random.IntN(4) {
				mounts[i].Target += "/" + []string{"a", "a b", "a-", "b"}[random.IntN(4)]
			}
			mounts[i].Origin.Line = i
		}
		plan.SortMounts(mounts)
		for i, earlier := range mounts {
			for _, later := range mounts[i+1:] {
				inOrder := later.Target == earlier.Target && later.Origin.Line > earlier.Origin.Line
				if plan.Under(earlier.Target, later.Target) && !inOrder {
					t.Fatalf("%v comes before %v", earlier, later)
				}
			}
		}
	}
}

// FuzzValidate reads any bytes as sbxd reads a plan. Of one that passes, no name may hold a path.
func FuzzValidate(f *testing.F) {
	seed, _ := wire.Marshal(valid())
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var p plan.Plan
		if wire.Unmarshal(data, &p) != nil || p.Validate() != nil {
			return
		}
		names := p.ID + p.Project.Key + p.Hostname()
		for _, secret := range p.Secrets {
			names += secret.Name
		}
		if strings.ContainsAny(names, "/\n\x00 ") ||
			slices.ContainsFunc(p.Writable(), func(path string) bool { return path[0] != '/' }) {
			t.Errorf("%+v passes", p)
		}
	})
}
