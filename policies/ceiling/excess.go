package ceiling

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/internal/model/text"
)

// maxReported limits how many values one refusal lists.
const maxReported = 20

// Excess is a value that is above a ceiling.
type Excess struct {
	setting.Entry
	Ceiling string `json:"ceiling"`
	// Limit is the line of the ceiling, and Reason says what that line does, such as `denies "~/.ssh"`.
	Limit  plan.Origin `json:"limit"`
	Reason string      `json:"reason"`

	hint, message string
}

// violation is the reason why a ceiling does not permit a value.
type violation struct {
	limit        plan.Origin
	reason, hint string
}

// lines escapes and truncates the value and its origin, which are attacker-controlled if they come from a plan.
func (e Excess) lines() (what, asker, limit string) {
	what = fmt.Sprintf("%s %.300q is above the ceiling %q", e.Setting, e.Value, e.Ceiling)
	asker = fmt.Sprintf("%.300s asks for it", e.Origin)
	return text.Line(what), text.Line(asker), text.Line(e.Limit.String() + " " + e.Reason)
}

func (e Excess) String() string {
	what, asker, limit := e.lines()
	return what + ": " + asker + ", and " + limit
}

// Summary is like String, but leaves out where the value came from.
func (e Excess) Summary() string {
	what, _, limit := e.lines()
	return what + ": " + limit
}

// Refusal is the error for a policy or plan that is above a ceiling. It wraps a fail.Error.
type Refusal struct {
	List []Excess
	// LeftOut is what would only have been left out.
	LeftOut []Excess
	failure *fail.Error
}

func (r *Refusal) Error() string { return r.failure.Cause }
func (r *Refusal) Unwrap() error { return r.failure }

func newRefusal(list, leftOut []Excess) *Refusal {
	var lines, messages []string
	for _, excess := range list[:min(len(list), maxReported)] {
		what, asker, limit := excess.lines()
		lines = append(lines, what, asker, limit)
		if excess.message != "" && !slices.Contains(messages, excess.message) {
			messages = append(messages, excess.message)
		}
	}
	if len(list) > maxReported {
		lines = append(lines, fmt.Sprintf("and %d more", len(list)-maxReported))
	}
	cause := strings.Join(append(lines, messages...), "\n  ")
	return &Refusal{list, leftOut, fail.New(fail.Denied, "%s", cause).WithHint("%s", list[0].hint)}
}
