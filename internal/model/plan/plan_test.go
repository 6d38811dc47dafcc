package plan_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/fail"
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
		"a relative root":        func(p *plan.Plan) { p.Guard.Found.Roots = []string{"x"} },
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

// eachValue calls visit for every string and list that a plan can hold, in a plan that has one of everything.
func eachValue(v reflect.Value, name string, visit func(reflect.Value, string)) {
	switch v.Kind() {
	case reflect.String:
		visit(v, name)
	case reflect.Slice:
		visit(v, name)
		before := reflect.ValueOf(v.Interface())
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		eachValue(v.Index(0), name, visit)
		v.Set(before)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		eachValue(v.Elem(), name, visit)
	case reflect.Struct:
		for i := range v.NumField() {
			eachValue(v.Field(i), name+"."+v.Type().Field(i).Name, visit)
		}
	default:
	}
}

func TestEveryStringAndListIsBounded(t *testing.T) {
	p := valid()
	huge := strings.Repeat("x", plan.MaxSize+1)
	visited := 0
	eachValue(reflect.ValueOf(p).Elem(), "plan", func(v reflect.Value, name string) {
		visited++
		before := reflect.ValueOf(v.Interface())
		defer v.Set(before)
		switch {
		case name == "plan.Command.Label":
			v.SetString(huge)
		case v.Kind() == reflect.String:
			v.SetString(huge[:128<<10+1])
		case v.Type() == reflect.TypeFor[[]byte]():
			v.SetBytes([]byte(huge))
		default:
			v.Set(reflect.MakeSlice(v.Type(), 1<<16+1, 1<<16+1))
		}
		if err := p.Validate(); !fail.Is(err, fail.InvalidPolicy) || len(err.Error()) > 200 {
			t.Errorf("a huge %s gives %.300v", name, err)
		}
	})
	if err := p.Validate(); err != nil || visited < 80 {
		t.Errorf("after %d values, the control gives %v", visited, err)
	}
}

func TestALargeProjectFitsButTheSumIsBounded(t *testing.T) {
	p := valid()
	path := "/" + strings.Repeat("folder/", 40) + ".env"
	p.Mounts = slices.Repeat([]plan.Mount{{Kind: plan.Mask, Target: path}}, plan.MaxMounts)
	p.Guard.Found.Hidden = slices.Repeat([]string{path}, plan.MaxMounts)
	long := strings.Repeat("x", 128<<10)
	p.Command.Args = []string{"echo", long}
	if err := p.Validate(); err != nil {
		t.Fatal(err)
	}
	p.Command.Args = slices.Repeat([]string{long}, plan.MaxSize/len(long))
	if err := p.Validate(); !fail.Is(err, fail.InvalidPolicy) {
		t.Errorf("got %v", err)
	}
}
