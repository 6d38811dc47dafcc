package ceiling

import (
	"fmt"
	"path/filepath"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/internal/model/text"
)

// Enforce checks an untrusted plan, which must have passed Validate, against every ceiling. If the plan is permitted,
// Enforce fills in the limits that it leaves unset. trial is what to log about the ceilings with enforce = false.
//
// Paths are compared as text. That is safe because the sandbox opens a plan's paths without following any symlink.
func (s Set) Enforce(p *plan.Plan, backend string) (trial []plan.Prediction, err error) {
	k := &Checker{Set: s}
	k.Backend(backend)
	k.ProjectDir(p.Project.Dir, planOrigin)
	k.planMounts(p)
	k.planPatterns(p.Guard)
	k.Containers(inPlan(p.Containers))
	k.Nested(inPlan(p.Nested))
	k.Snapshot(inPlan(p.Snapshot))
	k.planNetwork(p.Network)
	for _, secret := range slices.Concat(p.Secrets, p.Network.Awaited) {
		k.Secret(inPlanAt(secret.Name, secret.Origin), secret.As, secret.Hosts)
	}
	limits := setting.Limits{
		Memory:  planLimit(p.Limits.Memory),
		CPUs:    planLimit(p.Limits.CPUs),
		Tasks:   planLimit(p.Limits.Tasks),
		Runtime: planLimit(p.Limits.Runtime),
	}
	k.Limits(&limits)
	trial = s.predictions(p.Trial, k.WouldRefuse)
	if err := k.Err(); err != nil {
		return trial, err
	}
	s.LowerLimits(&limits)
	p.Limits = plan.Limits{
		Memory:  limits.Memory.Value,
		CPUs:    limits.CPUs.Value,
		Tasks:   limits.Tasks.Value,
		Runtime: limits.Runtime.Value,
	}
	return trial, nil
}

var planOrigin = plan.Origin{File: "the plan"}

// inPlanAt gives a value of a plan the origin that the plan claims for it, which is used in messages only. Nothing in
// a plan is optional: the planner has already left out what presets have above a ceiling, so the rest is refused.
func inPlanAt[T any](value T, origin plan.Origin) setting.Value[T] {
	if origin.File == "" {
		origin = planOrigin
	}
	return setting.New(value, Required(origin))
}

func inPlan[T any](value T) setting.Value[T] { return inPlanAt(value, planOrigin) }

// planLimit treats zero as unset.
func planLimit[T comparable](value T) setting.Value[T] {
	var zero T
	if value == zero {
		return setting.Value[T]{}
	}
	return inPlan(value)
}

func (k *Checker) planNetwork(n plan.Network) {
	k.Mode(inPlan(n.Mode))
	for _, port := range n.HostPorts {
		k.HostPort(inPlan(port))
	}
	for _, socket := range n.HostSockets {
		k.HostSocket(inPlanAt(socket.Source, socket.Origin))
	}
	for _, rule := range n.Allow {
		k.Host(setting.NewEntry("network.allow", inPlanAt(rule.Host, rule.Origin)), rule.Host)
	}
	for _, rule := range n.HTTP {
		k.Host(setting.NewEntry("network.http", inPlanAt(rule.Host, rule.Origin)), rule.Host)
	}
}

func (k *Checker) planMounts(p *plan.Plan) {
	check := func(path string, access Access, origin plan.Origin, isHome bool) {
		if path == "" {
			return
		}
		checkValue(k, string(access), inPlanAt(path, origin), func(c *Ceiling, path string) *violation {
			if access == Write && c.isProjectState(path, p.Project.Key) {
				return c.checkPath(path, Read, false)
			}
			v := c.checkPath(path, access, false)
			if v != nil && isHome && c.checkPath(path, Read, false) == nil {
				v.hint = c.stateHint()
			}
			return v
		})
	}
	for _, m := range p.Mounts {
		access := sourceAccess(m.Kind)
		// This device is a part of containers, which have their own line in a ceiling. Only deny applies to it.
		if p.Containers && m.Kind == plan.Device && m.Source == plan.TunDevice {
			access = Read
		}
		check(m.Source, access, m.Origin, m.Target == p.Home)
		check(m.Layer, Write, m.Origin, m.Target == p.Home)
	}
	for _, path := range p.Guard.Writable {
		check(path, Write, planOrigin, false)
	}
}

// sourceAccess is the access that a mount gives to its source.
func sourceAccess(kind plan.MountKind) Access {
	switch kind {
	case plan.Read, plan.Overlay:
		return Read
	case plan.Copy, plan.File:
		return Copy
	case plan.Write, plan.Device:
		return Write
	case plan.Link, plan.Temp, plan.Mask, plan.Pin, plan.Redirect:
		// These have no source. If a forged plan gives one anyway, it is checked as writable.
	}
	return Write
}

// isProjectState reports whether a path is in sbx's own state folder for the project, which is exempt from
// filesystem.within. Only the default place counts, which follows from the account. XDG_STATE_HOME, a symlink in the
// home or a marker file would let the user present any folder as sbx's.
func (c *Ceiling) isProjectState(path, key string) bool {
	return c.projects != "" && plan.Under(path, filepath.Join(c.projects, key))
}

// stateHint is for a user whose state folder is neither in the default place nor inside filesystem.within.
func (c *Ceiling) stateHint() string {
	return fmt.Sprintf("sbx's state must be in %s, with no symlink of yours on the way, or where the ceiling allows "+
		"writes: move it and unset or change XDG_STATE_HOME, or ask your administrator to add it to `within`",
		text.Line(filepath.Dir(c.projects)))
}

// planPatterns refuses a plan that was made without a ceiling's patterns for the project's files. Only the planner can
// turn those patterns into mounts, so they cannot be added here.
func (k *Checker) planPatterns(guard plan.Guard) {
	check := func(name string, listed []string, patternsOf func(*Ceiling) []setting.Text) {
		k.check(setting.NewEntry(name, inPlan("(incomplete)")), func(c *Ceiling) *violation {
			for _, pattern := range patternsOf(c) {
				if !c.ReportOnly && setting.InsideProject(pattern.Value) && !slices.Contains(listed, pattern.Value) {
					reason := fmt.Sprintf("requires %q", pattern.Value)
					return &violation{pattern.Origin, reason, "start the sandbox again with sbxctl"}
				}
			}
			return nil
		})
	}
	check("filesystem.hide", guard.AlwaysHide, func(c *Ceiling) []setting.Text { return c.Hide })
	check("filesystem.protect", guard.AlwaysProtect, func(c *Ceiling) []setting.Text { return c.Protect })
}

// Fit adapts a plan that mounts no project, such as doctor's, to what the ceilings require of every plan. It adds
// their patterns and their snapshot setting, and sets a directory that they all permit, if there is one.
func (s Set) Fit(p *plan.Plan) {
	for _, c := range s.ceilings {
		if c.ReportOnly { // if it were enforced, doctor would skip a start that it refuses
			p.Trial = append(p.Trial, plan.Prediction{Effect: plan.LeftOut, Ceiling: c.Name, Reported: true})
		}
		p.Snapshot = p.Snapshot || c.Snapshot.Value
		p.Guard.AlwaysHide = append(p.Guard.AlwaysHide, setting.Values(c.Hide)...)
		p.Guard.AlwaysProtect = append(p.Guard.AlwaysProtect, setting.Values(c.Protect)...)
		for _, dir := range setting.Values(c.Within.Values) {
			k := &Checker{Set: s}
			k.ProjectDir(dir, planOrigin)
			if k.Err() == nil {
				p.Project.Dir = dir
			}
		}
	}
}
