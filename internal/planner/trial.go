package planner

import (
	"errors"
	"fmt"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/proto/compact"
	"sbx/policies"
)

// This file predicts what a ceiling with enforce = false would do. It plans the same request again, as a dry run with
// that ceiling enforced, and compares the results. So a trial runs the code that enforcement runs.

// trial compares a plan with what one ceiling would make of it.
type trial struct {
	ceiling string
	real    *Result
	// refused is the effect of an error.
	refused plan.Effect
	// again makes the plan in a dry run, with the ceiling of this name enforced.
	again func(enforcing string) (*Result, error)

	found []plan.Prediction
}

// predictStart fills in the Trial of a new plan.
func predictStart(req Request, adminDir string, real *Result) {
	req.DryRun = true
	req.Progress = nil
	again := func(enforcing string) (*Result, error) {
		req.enforcing = enforcing
		return buildOnce(req, adminDir)
	}
	var all []plan.Prediction
	for _, name := range real.Policy.Trials() {
		t := trial{ceiling: name, real: real, refused: plan.StartRefused, again: again}
		if enforced := t.run(); enforced != nil {
			t.compareStart(enforced, req)
		}
		all = append(all, t.found...)
	}
	real.Plan.Trial = plan.Gravest(all)
}

// predictChange adds to the Trial of a running sandbox's next plan.
func predictChange(req Request, adminDir string, running *plan.Plan, change Amendment, real *Result) {
	req.DryRun = true
	again := func(enforcing string) (*Result, error) {
		req.enforcing = enforcing
		var own plan.Plan // the next plan shares lists with the running one
		data, err := compact.Marshal(running)
		if err = errors.Join(err, compact.Unmarshal(data, &own)); err != nil {
			return nil, err
		}
		next, err := replanOnce(req, adminDir, &own, change)
		if err != nil {
			return nil, err
		}
		return &next.Result, nil
	}
	var all, fresh []plan.Prediction
	for _, earlier := range running.Trial[max(0, len(running.Trial)-10*plan.MaxPredictions):] {
		earlier.Reported = true
		all = append(all, earlier)
	}
	for _, name := range real.Policy.Trials() {
		t := trial{ceiling: name, real: real, refused: plan.GrantRefused, again: again}
		t.run()
		fresh = append(fresh, t.found...)
	}
	fresh = slices.DeleteFunc(fresh, func(p plan.Prediction) bool { return slices.ContainsFunc(all, sameSubject(p)) })
	real.Plan.Trial = slices.Concat(all, plan.Gravest(fresh))
}

func sameSubject(a plan.Prediction) func(plan.Prediction) bool {
	return func(b plan.Prediction) bool {
		return a.Ceiling == b.Ceiling && a.Setting == b.Setting && a.Value == b.Value
	}
}

// run notes what would be refused or left out. It returns nil if there would be no plan.
func (t *trial) run() *Result {
	enforced, err := t.again(t.ceiling)
	if err == nil {
		t.addExcesses(plan.LeftOut, enforced.Policy.LeftOut)
		return enforced
	}
	if !t.addRefusal(err) {
		// Planning can also fail for lack of something that was left out, unless any dry run would fail now.
		if _, control := t.again(""); control == nil {
			t.addFailure(err)
		}
	}
	return nil
}

func (t *trial) add(p plan.Prediction) {
	p.Ceiling = t.ceiling
	if !slices.Contains(t.found, p) {
		t.found = append(t.found, p)
	}
}

func (t *trial) addExcesses(effect plan.Effect, list []policies.Excess) {
	for _, excess := range list {
		if excess.Ceiling == t.ceiling && len(t.found) < 2*plan.MaxPredictions {
			t.add(excess.Predict(effect))
		}
	}
}

// addRefusal reports whether the error is a ceiling's refusal.
func (t *trial) addRefusal(err error) bool {
	refusal, ok := errors.AsType[*policies.Refusal](err)
	if ok {
		t.addExcesses(t.refused, refusal.List)
		t.addExcesses(plan.LeftOut, refusal.LeftOut)
	}
	return ok
}

// addFailure blames the whole ceiling for an error that names none of its lines.
func (t *trial) addFailure(err error) {
	t.add(plan.Prediction{
		Effect: t.refused, Setting: "project", Value: t.real.Plan.Project.Name,
		Rule: fmt.Sprintf("leads to this error: %.900s", err), RuleOrigin: t.description().Origin,
	})
}

func (t *trial) description() policies.Ceiling {
	all := t.real.Policy.Ceilings()
	return all[slices.IndexFunc(all, func(c policies.Ceiling) bool { return c.Name == t.ceiling && !c.Enforced })]
}
