package ceiling

import (
	"fmt"
	"slices"

	"sbx/internal/model/plan"
)

// Trials lists the names of the ceilings with enforce = false.
func (s Set) Trials() (names []string) {
	for _, c := range s.ceilings {
		if c.ReportOnly && !slices.Contains(names, c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}

// Predict describes the excess as something that enforcing its ceiling would do.
func (e Excess) Predict(effect plan.Effect) plan.Prediction {
	return plan.Prediction{
		Effect: effect, Ceiling: e.Ceiling, Rule: fmt.Sprintf("%.1000s", e.Reason), RuleOrigin: e.Limit,
		Setting: e.Setting, Value: fmt.Sprintf("%.300s", e.Value), Origin: e.Origin,
	}
}

// predictions returns what to log for a plan. Only the planner knows what it would leave out, so its predictions
// count. If it made none for a ceiling that the plan is above, then enforcement would refuse that plan.
func (s Set) predictions(planned []plan.Prediction, found []Excess) []plan.Prediction {
	trials := s.Trials()
	var all []plan.Prediction
	predicted := map[string]bool{}
	for _, p := range planned {
		if slices.Contains(trials, p.Ceiling) && p.Effect.Planned() {
			all = append(all, p)
			predicted[p.Ceiling] = true
		}
	}
	for _, excess := range found {
		if !predicted[excess.Ceiling] {
			all = append(all, excess.Predict(plan.StartRefused))
		}
	}
	return plan.Gravest(all)
}
