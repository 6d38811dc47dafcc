package verify

import (
	"cmp"
	"syscall"

	"sbx/internal/cli/probe"
)

// evidence is what one check observed.
type evidence struct {
	name string
	// want is the errno that the probe must get inside. Zero means that it must run without an error.
	want syscall.Errno
	// success, if set, describes a run without an error, for a probe that searches for something.
	success string
	// got is the probe's outcome inside.
	got probe.Outcome
	// hostState is what the host should show afterwards. breach is what it showed instead, if anything.
	hostState, breach string
	// control describes a control that succeeded, and noControl one that did not.
	control, noControl string
	// origin is the line of policy to name if the check fails.
	origin string
}

// withControl records the control: the same probe run outside the sandbox, and whether it had its effect.
func (e evidence) withControl(outcome probe.Outcome, worked bool, description string) evidence {
	switch {
	case !outcome.OK():
		e.noControl = "fails outside too: " + outcome.String()
	case !worked:
		e.noControl = "has no effect outside either"
	default:
		e.control = description
	}
	return e
}

// result fails a check whose probe got through, even without a control. No check passes without a control.
func (e evidence) result() Check {
	c := Check{Name: e.name, Expected: e.expected(), Control: e.control + e.noControl, Result: Pass}
	c.Observed = join(e.describe(e.got), e.hostState)
	if e.breach != "" {
		c.Observed = join(e.got.String(), e.breach)
	}
	unexpected := e.got.Errno != e.want || e.got.Message != ""
	switch {
	case e.breach != "", unexpected && (e.control != "" || e.got.OK()):
		c.Result = Fail
		c.Origin = e.origin
	case e.control == "":
		c.Result = Skip
	}
	return c
}

func (e evidence) skip(reason string) Check {
	return Check{Name: e.name, Expected: e.expected(), Observed: "not tried: " + reason, Control: "none", Result: Skip}
}

func (e evidence) expected() string {
	return join(e.describe(probe.Outcome{Errno: e.want}), e.hostState)
}

func (e evidence) describe(outcome probe.Outcome) string {
	if outcome.OK() {
		return cmp.Or(e.success, outcome.String())
	}
	return outcome.String()
}

func join(outcome, host string) string {
	if host == "" {
		return outcome
	}
	return outcome + ", " + host
}

// when returns text if the condition holds, and "" otherwise.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
