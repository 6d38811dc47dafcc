package policies

import (
	"cmp"
	"slices"
	"time"

	"sbx/internal/model/plan"
)

// trim takes out of one layer what is optional and above a ceiling.
func (j *judge) trim(s *Settings) {
	j.optionalOnly = true
	j.check(s)
	j.optionalOnly = false
}

// settle checks the merged settings, and lets the ceilings decide what is left unset.
func (j *judge) settle(s *Settings) {
	j.check(s)
	for _, c := range j.ceilings {
		if c.reportOnly {
			continue
		}
		if !s.Network.Mode.IsSet() && c.checkMode(plan.ModeAllowlist) != nil {
			s.Network.Mode = Value[plan.Mode]{plan.ModeNone, c.modes.Source}
		}
		lower(&s.Limits.Memory, c.limits.Memory)
		lower(&s.Limits.CPUs, c.limits.CPUs)
		lower(&s.Limits.Tasks, c.limits.Tasks)
		lower(&s.Limits.Runtime, c.limits.Runtime)
	}
}

func lower[T cmp.Ordered](value *Value[T], limit Value[T]) {
	if limit.IsSet() && (!value.IsSet() || limit.Value < value.Value) {
		*value = limit
	}
}

// check leaves in s what every ceiling permits. It writes to no list that s shares.
func (j *judge) check(s *Settings) {
	if len(j.ceilings) == 0 {
		return
	}
	checkOne(j, "nested", &s.Nested, (*ceiling).checkNested)
	j.filesystem(&s.Filesystem)
	j.network(&s.Network)
	checkList(j, "env.pass", &s.Env.Pass, func(c *ceiling, name string) *breach { return c.checkPass(name, j.alwaysPassed) })
	j.secrets(&s.Secrets)
	checkLimit(j, settingMemory, &s.Limits.Memory, func(l Limits) Value[uint64] { return l.Memory })
	checkLimit(j, "limits.cpus", &s.Limits.CPUs, func(l Limits) Value[float64] { return l.CPUs })
	checkLimit(j, "limits.tasks", &s.Limits.Tasks, func(l Limits) Value[uint64] { return l.Tasks })
	checkLimit(j, "limits.runtime", &s.Limits.Runtime, func(l Limits) Value[time.Duration] { return l.Runtime })
}

func checkOne[T any](j *judge, setting string, v *Value[T], check func(*ceiling, T) *breach) {
	if v.IsSet() && !j.permits(entry(setting, *v), func(c *ceiling) *breach { return check(c, v.Value) }) {
		*v = Value[T]{}
	}
}

func checkList[T any](j *judge, setting string, list *[]Value[T], check func(*ceiling, T) *breach) {
	var kept []Value[T]
	for _, v := range *list {
		if checkOne(j, setting, &v, check); v.IsSet() {
			kept = append(kept, v)
		}
	}
	*list = kept
}

func checkLimit[T cmp.Ordered](j *judge, setting string, v *Value[T], pick func(Limits) Value[T]) {
	checkOne(j, setting, v, func(c *ceiling, value T) *breach {
		if limit := pick(c.limits); limit.IsSet() && value > limit.Value {
			return &breach{limit.Origin, "allows at most " + describe(setting, limit.Value), "lower the limit, or leave it out to get the ceiling's"}
		}
		return nil
	})
}

func (c *ceiling) checkNested(nested bool) *breach {
	if nested && c.nested.IsSet() && !c.nested.Value {
		return &breach{c.nested.Origin, "sets nested = false", "leave out nested = true"}
	}
	return nil
}

func (c *ceiling) checkPass(name string, always []Text) *breach {
	covers := func(pattern Text) bool { return MatchesName(pattern.Value, name) }
	if !c.pass.IsSet() || slices.ContainsFunc(c.pass.values, covers) || slices.ContainsFunc(always, covers) {
		return nil
	}
	return &breach{c.pass.Origin, "allows " + c.pass.inWords("and"), "leave the variable out, or store its value with `sbxctl secret set`"}
}

func (j *judge) backend(name string) {
	if name == "" {
		return
	}
	j.permits(Entry{"backend", name, Source{plan.Origin{File: "this start"}, LayerFlag}}, func(c *ceiling) *breach {
		if c.backends.permits(name) {
			return nil
		}
		hint := "ask your administrator"
		if len(c.backends.values) > 0 {
			hint = "use --backend " + c.backends.values[0].Value
		}
		return &breach{c.backends.Origin, "allows " + c.backends.inWords("and"), hint}
	})
}

// secrets leaves an optional secret those of its hosts that are permitted.
func (j *judge) secrets(secrets *[]Secret) {
	var kept []Secret
	for _, secret := range *secrets {
		delivered := j.permits(Entry{"secret", secret.Name + " as " + string(secret.As), secret.Source}, func(c *ceiling) *breach {
			if c.deliveries.permits(secret.As) {
				return nil
			}
			return &breach{c.deliveries.Origin, "allows " + c.deliveries.inWords("and"), "deliver the secret in a way that the ceiling allows, or leave it out"}
		})
		secret.Hosts = slices.DeleteFunc(slices.Clone(secret.Hosts), func(host string) bool {
			return !j.permits(Entry{"secret", secret.Name + " for " + host, secret.Source}, func(c *ceiling) *breach { return c.checkKeyHost(host) })
		})
		if delivered && (secret.As != plan.AsInject || len(secret.Hosts) > 0) {
			kept = append(kept, secret)
		}
	}
	*secrets = kept
}
