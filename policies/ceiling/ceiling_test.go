package ceiling

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// Package policies tests most checks, from ceilings written in HCL. These tests cover what only sbxd reaches.

func bound[T comparable](values ...T) Bound[T] {
	b := Bound[T]{Source: setting.Source{Layer: setting.LayerCeiling}}
	for _, value := range values {
		b.Values = append(b.Values, setting.New(value, b.Source))
	}
	return b
}

func selectAll(t *testing.T, ceilings ...Ceiling) Set {
	t.Helper()
	set, err := Select(ceilings, Subject{Name: "dev", Home: "/nonexistent/dev", UID: 61234})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func planWith(mounts ...plan.Mount) *plan.Plan {
	return &plan.Plan{
		Project: plan.Project{Key: "demo", Dir: "/nonexistent/dev/src/demo"},
		Network: plan.Network{Mode: plan.ModeNone},
		Mounts:  mounts,
	}
}

func TestEveryKindOfMountIsChecked(t *testing.T) {
	set := selectAll(t, Ceiling{Deny: bound("~/.ssh").Values})
	for _, kind := range []plan.MountKind{
		plan.Read, plan.Write, plan.Device, plan.Copy, plan.File, plan.Link, plan.Temp, plan.Overlay,
		plan.Mask, plan.Pin, plan.Redirect, "unknown",
	} {
		for path, refused := range map[string]bool{"/nonexistent/dev/.ssh/id": true, "/nonexistent/dev/notes": false} {
			for _, mount := range []plan.Mount{{Kind: kind, Source: path}, {Kind: kind, Layer: path}} {
				if _, err := set.Enforce(planWith(mount), plan.BackendSystemd); (err != nil) != refused {
					t.Errorf("%+v gives %v", mount, err)
				}
			}
		}
	}
}

func TestAPlanCannotFloodTheJournal(t *testing.T) {
	p := planWith()
	for port := range uint16(1000) {
		p.Network.HostPorts = append(p.Network.HostPorts, port+1)
	}
	set := selectAll(t, Ceiling{HostPorts: bound[uint16]()}, Ceiling{HostPorts: bound[uint16](), ReportOnly: true})
	wouldRefuse, err := set.Enforce(p, plan.BackendSystemd)
	if _, refused := errors.AsType[*Refusal](err); !refused {
		t.Fatalf("got %v, want a refusal", err)
	}
	if lines := strings.Count(err.Error(), "\n"); len(wouldRefuse) != plan.MaxPredictions || lines > 3*maxReported {
		t.Errorf("%d reports, and a refusal of %d lines", len(wouldRefuse), lines)
	}
}

func TestRestrictAppliesOnlyEnforcedCeilings(t *testing.T) {
	started := plan.Network{
		Mode:        plan.ModeHost,
		HostPorts:   []uint16{22, 5432},
		HostSockets: []plan.HostSocket{{Source: "/nonexistent/db"}},
	}
	c := Ceiling{Name: "corp", HostPorts: bound[uint16](5432), HostSockets: bound[string]()}
	got := selectAll(t, c).Restrict(started)
	if !slices.Equal(got.HostPorts, []uint16{5432}) || len(got.HostSockets) > 0 || len(got.HostModeAbove) != 1 {
		t.Errorf("enforced: %+v", got)
	}
	c.ReportOnly = true
	got = selectAll(t, c).Restrict(started)
	if !slices.Equal(got.HostPorts, []uint16{22, 5432}) || len(got.HostSockets) != 1 || len(got.HostModeAbove) > 0 {
		t.Errorf("not enforced: %+v", got)
	}
}

func TestForbiddingTheAllowlistModeClosesTheGateway(t *testing.T) {
	c := Ceiling{Modes: bound(plan.ModeNone), Allow: bound("a.example")}
	bounds := selectAll(t, c).NetworkBounds()
	if len(bounds) != 1 || !bounds[0].Limited || len(bounds[0].Allow) > 0 {
		t.Errorf("got %+v", bounds)
	}
}

func TestThePlanItselfCountsIfItHasNoValidPrediction(t *testing.T) {
	set := selectAll(t, Ceiling{Name: "trial", HostPorts: bound[uint16](), ReportOnly: true})
	for claimed, want := range map[plan.Prediction]plan.Effect{
		{Ceiling: "trial", Effect: plan.LeftOut}:  plan.LeftOut,
		{Ceiling: "other", Effect: plan.LeftOut}:  plan.StartRefused,
		{Ceiling: "trial", Effect: "made up"}:     plan.StartRefused,
		{Ceiling: "trial", Effect: plan.RunEnded}: plan.StartRefused,
	} {
		p := planWith()
		p.Network.HostPorts = []uint16{22}
		p.Trial = []plan.Prediction{claimed}
		got, err := set.Enforce(p, plan.BackendSystemd)
		if err != nil || len(got) != 1 || got[0].Effect != want || got[0].Ceiling != "trial" {
			t.Errorf("%+v gives %+v, %v", claimed, got, err)
		}
	}
}

func TestAFittedPlanPredictsNothing(t *testing.T) {
	set := selectAll(t, Ceiling{Name: "trial", HostPorts: bound[uint16](), ReportOnly: true})
	p := planWith()
	p.Network.HostPorts = []uint16{22}
	set.Fit(p)
	if got, err := set.Enforce(p, plan.BackendSystemd); len(got) > 0 || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}
