package verify

import "sbx/internal/cli/probe"

// evidence is what one check found out.
type evidence struct {
	name string
	// want is the outcome that passes, as probe.Outcome prints it, and got the one inside.
	want string
	got  probe.Outcome
	// held is what the host's side should show, and breach what it showed instead, if anything.
	held, breach string
	// control describes a control that succeeded, and noControl one that did not.
	control, noControl string
	origin             string
}

// controlled records the control: a run of the same probe, which worked or not.
func (e evidence) controlled(outcome probe.Outcome, worked bool, description string) evidence {
	switch {
	case !outcome.OK():
		e.noControl = "fails outside too: " + outcome.Error
	case !worked:
		e.noControl = "has no effect outside either"
	default:
		e.control = description
	}
	return e
}

// judge fails what got through, even without a control, and passes nothing without one.
func (e evidence) judge() Check {
	c := Check{Name: e.name, Expected: join(e.want, e.held), Control: e.control + e.noControl, Result: Pass}
	c.Observed = join(e.got.String(), e.held)
	if e.breach != "" {
		c.Observed = join(e.got.String(), e.breach)
	}
	switch {
	case e.breach != "":
		c.Result, c.Origin = Fail, e.origin
	case e.got.String() != e.want && (e.control != "" || e.got.OK()):
		c.Result, c.Origin = Fail, e.origin
	case e.control == "":
		c.Result = Skip
	}
	return c
}

func (e evidence) skip(reason string) Check {
	return Check{Name: e.name, Expected: join(e.want, e.held), Observed: "not tried: " + reason, Control: "none", Result: Skip}
}

func join(outcome, host string) string {
	if host == "" {
		return outcome
	}
	return outcome + ", " + host
}

// when is text if the condition holds, and else empty.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
