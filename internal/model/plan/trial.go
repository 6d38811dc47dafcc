package plan

import (
	"cmp"
	"fmt"
	"slices"
)

// Effect is what a ceiling with enforce = false would do if it were enforced.
type Effect string

// The effects that are known when a sandbox is planned.
const (
	StartRefused Effect = "start-refused"
	GrantRefused Effect = "grant-refused"
	// LeftOut is for a value of a preset, an agent or defaults: the sandbox starts without it.
	LeftOut   Effect = "left-out"
	Hidden    Effect = "hidden"
	Protected Effect = "protected"
	// Limited says that the sandbox gets the ceiling's limit.
	Limited Effect = "limited"
)

// The effects that show while it runs.
const (
	RunEnded         Effect = "run-ended"
	ProcessKilled    Effect = "process-killed"
	ForkDenied       Effect = "fork-denied"
	ConnectionDenied Effect = "connection-denied"
	RequestDenied    Effect = "request-denied"
)

// plannedEffects has the gravest first.
var plannedEffects = []Effect{StartRefused, GrantRefused, Limited, Hidden, Protected, LeftOut}

// Planned reports whether a plan can have this effect.
func (e Effect) Planned() bool { return slices.Contains(plannedEffects, e) }

// MaxPredictions limits how many journal entries one start or grant can cause.
const MaxPredictions = 100

// Prediction is one effect of a ceiling with enforce = false.
type Prediction struct {
	Effect  Effect `json:"effect"`
	Ceiling string `json:"ceiling"`
	// Rule says what the ceiling's line does, such as `denies "~/.ssh"`, and RuleOrigin where that line is.
	Rule       string `json:"rule"`
	RuleOrigin Origin `json:"rule_origin"`
	// Setting and Value are what is affected, and Origin is what asks for it.
	Setting string `json:"setting"`
	Value   string `json:"value"`
	Origin  Origin `json:"origin"`
	// Limit has the one limit of a prediction whose effect is Limited.
	Limit Limits `cbor:"limit" json:"-"`
	// Reported keeps it out of the journal, as when an earlier plan of the same sandbox had it.
	Reported bool `cbor:"reported" json:"-"`
}

// Reason says what is predicted, without the effect. A plan's texts are attacker-controlled, so it truncates them.
func (p Prediction) Reason() string {
	what := fmt.Sprintf("%.100s %.300q", p.Setting, p.Value)
	rule := fmt.Sprintf("%.300s %.1000s", p.RuleOrigin, p.Rule)
	if p.Origin.File == "" {
		return what + ": " + rule
	}
	return fmt.Sprintf("%s is above the ceiling %.100q: %.300s asks for it, and %s", what, p.Ceiling, p.Origin, rule)
}

// Gravest returns at most MaxPredictions that are not yet reported, the gravest first.
func Gravest(all []Prediction) []Prediction {
	rank := func(p Prediction) int { return slices.Index(plannedEffects, p.Effect) }
	kept := slices.DeleteFunc(slices.Clone(all), func(p Prediction) bool { return p.Reported })
	slices.SortStableFunc(kept, func(a, b Prediction) int { return cmp.Compare(rank(a), rank(b)) })
	return kept[:min(len(kept), MaxPredictions)]
}

// Objection is the denial that a ceiling with enforce = false would have made of something that a gateway allows.
type Objection struct {
	Ceiling, Rule, Origin string
	// ToHost says that no connection would have been made, whatever the request.
	ToHost bool
}
