package supervisor

import (
	"slices"
	"strconv"
	"time"

	"sbx/internal/host/audit"
	"sbx/internal/model/plan"
)

// trialInterval is how often a sandbox's use is compared with the limits of a ceiling with enforce = false.
const trialInterval = time.Second

// watchTrialLimits logs, once for each, when the sandbox passes a limit that a ceiling would have set.
func (s *supervisor) watchTrialLimits() {
	for _, p := range s.plan.Trial {
		report := func(effect plan.Effect) {
			p.Effect = effect
			audit.Predict(s.audit, p)
		}
		switch {
		case p.Effect != plan.Limited:
		case p.Limit.Runtime > 0:
			time.AfterFunc(p.Limit.Runtime, func() { report(plan.RunEnded) })
		// Without limits, a rootless sandbox has no cgroup of its own.
		case s.rootless == nil && (p.Limit.Memory > 0 || p.Limit.Tasks > 0):
			go func() { report(ownCgroup().awaitExcess(p.Limit)) }()
		}
	}
}

func (c cgroup) awaitExcess(limits plan.Limits) plan.Effect {
	for {
		if effect := c.excess(limits); effect != "" {
			return effect
		}
		time.Sleep(trialInterval)
	}
}

// excess returns what the limits would do to the sandbox as it is now. Caches do not count as memory, because the
// kernel would drop them first.
func (c cgroup) excess(limits plan.Limits) plan.Effect {
	stat := c.fields("memory.stat")
	var memory uint64
	for _, name := range []string{"anon", "shmem"} {
		if i := slices.Index(stat, name); i >= 0 && i+1 < len(stat) {
			bytes, _ := strconv.ParseUint(stat[i+1], 10, 64)
			memory += bytes
		}
	}
	tasks, _ := c.limit("pids.current")
	switch {
	case limits.Memory > 0 && memory > limits.Memory:
		return plan.ProcessKilled
	case limits.Tasks > 0 && tasks > float64(limits.Tasks):
		return plan.ForkDenied
	}
	return ""
}
