package ceiling

import (
	"cmp"
	"slices"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// Checker checks values against a set of ceilings, and records those that are above one. Each method that returns a
// bool reports whether the value may stay in the policy.
type Checker struct {
	Set Set
	// ResolveSymlinks follows the symlinks in each path first. Enforce leaves it off, because a plan's paths are real.
	ResolveSymlinks bool
	// OptionalOnly skips the values of layers that are not optional, because a later layer may still replace them.
	OptionalOnly bool
	// AlwaysPassed holds the env.pass patterns that no ceiling restricts.
	AlwaysPassed []setting.Text

	// LeftOut holds the values of optional layers that are above an enforced ceiling.
	LeftOut []Excess
	// WouldRefuse holds the values that are above a ceiling with enforce = false.
	WouldRefuse []Excess
	refused     []Excess
}

// Err returns a *Refusal if any value so far was refused.
func (k *Checker) Err() error {
	if len(k.refused) == 0 {
		return nil
	}
	return newRefusal(k.refused, k.LeftOut)
}

// check runs one test against every ceiling and records each violation.
func (k *Checker) check(e setting.Entry, test func(*Ceiling) *violation) bool {
	if k.OptionalOnly && !e.Layer.Optional() {
		return true
	}
	permitted := true
	for _, c := range k.Set.ceilings {
		if v := test(c); v != nil {
			k.record(c, e, v)
			permitted = permitted && c.ReportOnly
		}
	}
	return permitted
}

func (k *Checker) record(c *Ceiling, e setting.Entry, v *violation) {
	excess := Excess{e, c.Name, v.limit, v.reason, v.hint, c.Message.Value}
	switch {
	case c.ReportOnly:
		k.WouldRefuse = append(k.WouldRefuse, excess)
	case e.Layer.Optional():
		k.LeftOut = append(k.LeftOut, excess)
	default:
		k.refused = append(k.refused, excess)
	}
}

func checkValue[T any](k *Checker, name string, v setting.Value[T], test func(*Ceiling, T) *violation) bool {
	return k.check(setting.NewEntry(name, v), func(c *Ceiling) *violation { return test(c, v.Value) })
}

// Backend checks the backend of a start. An empty name means that it is not known yet.
func (k *Checker) Backend(name string) {
	if name == "" {
		return
	}
	source := setting.Source{Origin: plan.Origin{File: "this start"}, Layer: setting.LayerFlag}
	checkValue(k, "backend", setting.New(name, source), func(c *Ceiling, name string) *violation {
		switch {
		case c.Backends.Permits(name):
			return nil
		case len(c.Backends.Values) == 0:
			return c.Backends.exceeded("ask your administrator")
		}
		return c.Backends.exceeded("use --backend " + c.Backends.Values[0].Value)
	})
}

// Nested checks the nested attribute.
func (k *Checker) Nested(nested setting.Value[bool]) bool {
	return checkValue(k, "nested", nested, func(c *Ceiling, nested bool) *violation {
		if nested && c.Nested.IsSet() && !c.Nested.Value {
			return &violation{c.Nested.Origin, "sets nested = false", "leave out nested = true"}
		}
		return nil
	})
}

// Containers checks the containers attribute. Containers need user namespaces, so nested = false forbids them too.
func (k *Checker) Containers(containers setting.Value[bool]) bool {
	return checkValue(k, "containers", containers, func(c *Ceiling, containers bool) *violation {
		const hint = "leave out containers = true and --containers"
		switch {
		case containers && c.Containers.IsSet() && !c.Containers.Value:
			return &violation{c.Containers.Origin, "sets containers = false", hint}
		case containers && c.Nested.IsSet() && !c.Nested.Value:
			return &violation{c.Nested.Origin, "sets nested = false, and containers need user namespaces", hint}
		}
		return nil
	})
}

// Snapshot checks the snapshot attribute.
func (k *Checker) Snapshot(snapshot setting.Value[bool]) bool {
	return checkValue(k, "snapshot", snapshot, func(c *Ceiling, snapshot bool) *violation {
		if c.Snapshot.Value && !snapshot {
			return &violation{c.Snapshot.Origin, "sets snapshot = true", "leave out snapshot = false and --no-snapshot"}
		}
		return nil
	})
}

// Pass checks an entry of env.pass.
func (k *Checker) Pass(name setting.Text) bool { return k.variable("env.pass", name) }

// SecretVariable checks a secret's from_env, which takes a variable from the caller as env.pass does.
func (k *Checker) SecretVariable(name setting.Text) bool { return k.variable("from_env", name) }

func (k *Checker) variable(attribute string, name setting.Text) bool {
	covers := func(pattern setting.Text) bool { return setting.MatchesName(pattern.Value, name.Value) }
	alwaysPassed := slices.ContainsFunc(k.AlwaysPassed, covers)
	return k.check(setting.NewEntry(attribute, name), func(c *Ceiling) *violation {
		if alwaysPassed || !c.Pass.IsSet() || slices.ContainsFunc(c.Pass.Values, covers) {
			return nil
		}
		return c.Pass.exceeded("leave the variable out, or store its value with `sbxctl secret set`")
	})
}

// Secret checks how a secret is delivered and which hosts it is sent to. It returns the permitted hosts.
// An injected secret with no permitted host cannot stay.
func (k *Checker) Secret(name setting.Text, as plan.Delivery, hosts []string) (permitted []string, ok bool) {
	entry := func(detail string) setting.Entry {
		return setting.Entry{Setting: "secret", Value: name.Value + detail, Source: name.Source}
	}
	deliverable := k.check(entry(" as "+string(as)), func(c *Ceiling) *violation {
		if c.Deliveries.Permits(as) {
			return nil
		}
		return c.Deliveries.exceeded("deliver the secret in a way that the ceiling allows, or leave it out")
	})
	permitted = slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
		return !k.check(entry(" for "+host), func(c *Ceiling) *violation { return c.checkSecretHost(host) })
	})
	return permitted, deliverable && (as != plan.AsInject || len(permitted) > 0)
}

// Limits checks each limit, and unsets those that cannot stay.
func (k *Checker) Limits(l *setting.Limits) {
	checkLimit(k, setting.Memory, &l.Memory, func(c *Ceiling) setting.Value[uint64] { return c.Limits.Memory })
	checkLimit(k, "limits.cpus", &l.CPUs, func(c *Ceiling) setting.Value[float64] { return c.Limits.CPUs })
	checkLimit(k, "limits.tasks", &l.Tasks, func(c *Ceiling) setting.Value[uint64] { return c.Limits.Tasks })
	checkLimit(k, "limits.runtime", &l.Runtime, func(c *Ceiling) setting.Value[time.Duration] {
		return c.Limits.Runtime
	})
}

func checkLimit[T cmp.Ordered](k *Checker, name string, v *setting.Value[T], limitOf func(*Ceiling) setting.Value[T]) {
	test := func(c *Ceiling, value T) *violation {
		limit := limitOf(c)
		if limit.IsSet() && value > limit.Value {
			reason := "allows at most " + setting.NewEntry(name, limit).Value
			return &violation{limit.Origin, reason, "lower the limit, or leave it out to get the ceiling's"}
		}
		return nil
	}
	if v.IsSet() && !checkValue(k, name, *v, test) {
		*v = setting.Value[T]{}
	}
}

// LowerLimits gives each limit that is unset or too high the lowest value of any enforced ceiling.
func (s Set) LowerLimits(l *setting.Limits) {
	for _, c := range s.enforced() {
		lower(&l.Memory, c.Limits.Memory)
		lower(&l.CPUs, c.Limits.CPUs)
		lower(&l.Tasks, c.Limits.Tasks)
		lower(&l.Runtime, c.Limits.Runtime)
	}
}

func lower[T cmp.Ordered](value *setting.Value[T], limit setting.Value[T]) {
	if limit.IsSet() && (!value.IsSet() || limit.Value < value.Value) {
		*value = limit
	}
}
