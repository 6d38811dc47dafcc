package audit

import (
	"fmt"

	"sbx/internal/model/plan"
)

// outcomes completes the sentence "if the ceiling were enforced, ...".
var outcomes = map[plan.Effect]string{
	plan.StartRefused:     "the start would be refused",
	plan.GrantRefused:     "the grant would be refused",
	plan.LeftOut:          "a value would be left out",
	plan.Hidden:           "a path would be hidden",
	plan.Protected:        "a path would be protected",
	plan.Limited:          "a limit would be set",
	plan.RunEnded:         "the run would have ended now",
	plan.ProcessKilled:    "a process would have been killed",
	plan.ForkDenied:       "a new process or thread would have been denied",
	plan.ConnectionDenied: "a connection would be denied",
	plan.RequestDenied:    "a request would be denied",
}

// Predict logs what a ceiling with enforce = false would do to the sandbox that the fields describe.
func Predict(sandbox Fields, p plan.Prediction) {
	fields := sandbox.With("REASON", p.Reason())
	fields["SETTING"] = fmt.Sprintf("%.100s", p.Setting)
	fields["VALUE"] = fmt.Sprintf("%.300s", p.Value)
	if p.Origin.File != "" {
		fields["ORIGIN"] = fmt.Sprintf("%.300s", p.Origin)
	}
	Objection(fields, p.Effect, p.Ceiling, p.Rule, p.RuleOrigin.String(), p.Reason())
}

// Objection logs an effect of the rule of a ceiling with enforce = false. detail is for the message.
func Objection(fields Fields, effect plan.Effect, ceiling, rule, origin, detail string) {
	fields = fields.With("EFFECT", string(effect))
	fields["CEILING"] = ceiling
	fields["CEILING_RULE"] = fmt.Sprintf("%.1000s", rule)
	fields["CEILING_ORIGIN"] = fmt.Sprintf("%.300s", origin)
	const format = "sandbox %s of %s: if the ceiling %q were enforced, %s: %s"
	Log(WouldRefuse, fmt.Sprintf(format, fields["ID"], fields["USER"], ceiling, outcomes[effect], detail), fields)
}
