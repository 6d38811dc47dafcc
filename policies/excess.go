package policies

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

// mostExcesses bounds a refusal's message, and the journal's entries for one start.
const mostExcesses = 20

// Excess is a value above a ceiling.
type Excess struct {
	Entry
	Ceiling string `json:"ceiling"`
	// Limit is the ceiling's line, and Reason says what that line does, such as `denies "~/.ssh"`.
	Limit  plan.Origin `json:"limit"`
	Reason string      `json:"reason"`

	hint, message string
}

// breach is why a ceiling does not permit a value.
type breach struct {
	limit        plan.Origin
	reason, hint string
}

// lines may be given a plan's text, which is the sender's own.
func (e Excess) lines() []string {
	return []string{
		text.Line(fmt.Sprintf("%s %.300q is above the ceiling %q", e.Setting, e.Value, e.Ceiling)),
		text.Line(fmt.Sprintf("%.300s asks for it", e.Origin)),
		text.Line(e.Limit.String() + " " + e.Reason),
	}
}

func (e Excess) String() string {
	lines := e.lines()
	return lines[0] + ": " + lines[1] + ", and " + lines[2]
}

// Refusal is the error of a policy that is above a ceiling. It wraps a fail.Error.
type Refusal struct {
	List    []Excess
	failure *fail.Error
}

func (r *Refusal) Error() string { return r.failure.Cause }
func (r *Refusal) Unwrap() error { return r.failure }

// judge holds values against the ceilings. The user's planner and root's daemon share it.
type judge struct {
	ceilings []ceiling
	// resolve follows the symlinks in a path. The daemon leaves it off: a plan's paths are real.
	resolve bool
	// optionalOnly passes what a later layer may yet replace.
	optionalOnly bool
	alwaysPassed []Text

	refused, leftOut, reported []Excess
}

// permits reports whether the value stays, and records each ceiling that it is above.
func (j *judge) permits(e Entry, check func(*ceiling) *breach) bool {
	if j.optionalOnly && !e.Layer.Optional() {
		return true
	}
	stays := true
	for i := range j.ceilings {
		if b := check(&j.ceilings[i]); b != nil {
			j.record(&j.ceilings[i], e, b)
			stays = stays && j.ceilings[i].reportOnly
		}
	}
	return stays
}

func (j *judge) record(c *ceiling, e Entry, b *breach) {
	excess := Excess{Entry: e, Ceiling: c.name, Limit: b.limit, Reason: b.reason, hint: b.hint, message: c.message.Value}
	switch {
	case c.reportOnly:
		j.reported = append(j.reported, excess)
	case e.Layer.Optional():
		j.leftOut = append(j.leftOut, excess)
	default:
		j.refused = append(j.refused, excess)
	}
}

func (j *judge) refusal() error {
	if len(j.refused) == 0 {
		return nil
	}
	var lines, messages []string
	for _, excess := range j.refused[:min(len(j.refused), mostExcesses)] {
		lines = append(lines, excess.lines()...)
		if excess.message != "" && !slices.Contains(messages, excess.message) {
			messages = append(messages, excess.message)
		}
	}
	if more := len(j.refused) - mostExcesses; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	cause := strings.Join(append(lines, messages...), "\n  ")
	return &Refusal{j.refused, fail.New(fail.Denied, "%s", cause).WithHint("%s", j.refused[0].hint)}
}
