package planner

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/host/mount"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

// compareStart notes what would become of a start that the planner itself would not refuse.
func (t *trial) compareStart(enforced *Result, req Request) {
	if t.addRefusal(enforced.Policy.Enforce(enforced.Plan, req.Backend)) {
		return
	}
	if req.Backend == plan.BackendRootless && enforced.Plan.NeedsAddressFilter() {
		t.addFailure(fail.AddressFilterMissing())
	}
	t.compareLimits(enforced, req)
	for _, line := range t.description().Entries {
		switch line.Setting {
		case "filesystem.deny":
			t.compareDenied(line)
		case "filesystem.hide":
			t.compareCovers(plan.Hidden, "hides", line, enforced.Plan)
		case "filesystem.protect":
			t.compareCovers(plan.Protected, "protects", line, enforced.Plan)
		}
	}
}

func (t *trial) compareLimits(enforced *Result, req Request) {
	had := t.real.Policy.Limits.Entries()
	all := enforced.Plan.Limits
	for _, line := range enforced.Policy.Limits.Entries() {
		if line.Layer != policies.LayerCeiling || slices.Contains(had, line) {
			continue
		}
		p := plan.Prediction{
			Effect: plan.Limited, Setting: line.Setting, Value: line.Value,
			Rule: "allows at most " + line.Value, RuleOrigin: line.Origin,
		}
		var controller string
		switch line.Setting {
		case "limits.memory":
			controller, p.Limit.Memory = "memory", all.Memory
		case "limits.cpus":
			controller, p.Limit.CPUs = "cpu", all.CPUs
		case "limits.tasks":
			controller, p.Limit.Tasks = "pids", all.Tasks
		default:
			p.Limit.Runtime = all.Runtime
		}
		if controller != "" && !slices.Contains(controllers(req), controller) {
			p.Effect, p.Limit = plan.StartRefused, plan.Limits{}
			p.Rule += ", which needs the cgroup controller " + controller + ", and this start cannot have that"
		}
		t.add(p)
	}
}

// controllers lists the cgroup controllers that the backend's systemd can give to a sandbox.
func controllers(req Request) []string {
	if req.Backend != plan.BackendRootless {
		return mount.Controllers("/")
	}
	if !safefs.Plain.Stat(paths.Real(req.getenv("XDG_RUNTIME_DIR") + "/systemd/private")).Exists() {
		return nil
	}
	return mount.Controllers(fmt.Sprintf("/user.slice/user-%[1]d.slice/user@%[1]d.service", os.Getuid()))
}

// compareDenied notes a denied path that the sandbox can see, although no line of policy names it.
func (t *trial) compareDenied(line policies.Entry) {
	denied := paths.Real(line.Value)
	shows := func(m plan.Mount) bool {
		return m.Source != "" && (plan.Under(denied, m.Source) || plan.Under(m.Source, denied))
	}
	named := func(p plan.Prediction) bool {
		return p.Effect == plan.LeftOut && plan.Under(paths.Real(p.Value), denied)
	}
	exists := safefs.Plain.Stat(denied).Exists()
	if exists && slices.ContainsFunc(t.real.Plan.Mounts, shows) && !slices.ContainsFunc(t.found, named) {
		t.addPath(plan.Hidden, "denies", line, denied)
	}
}

// compareCovers notes each path that only enforcement would cover because of a pattern.
func (t *trial) compareCovers(effect plan.Effect, verb string, line policies.Entry, enforced *plan.Plan) {
	pattern := line.Value
	if !filepath.IsAbs(pattern) {
		pattern = policies.EscapePattern(enforced.Project.Dir) + "/" + pattern
	}
	pattern = strings.TrimSuffix(pattern, "/")
	for _, cover := range enforced.Mounts {
		same := func(m plan.Mount) bool { return m.Target == cover.Target && m.Kind == cover.Kind }
		matches, _ := doublestar.Match(pattern, cover.Target) // the policy's patterns are valid
		if matches && cover.Kind != plan.Pin && !slices.ContainsFunc(t.real.Plan.Mounts, same) {
			t.addPath(effect, verb, line, cover.Target)
		}
	}
}

func (t *trial) addPath(effect plan.Effect, verb string, line policies.Entry, path string) {
	rule := fmt.Sprintf("%s %.900q", verb, line.Value)
	t.add(plan.Prediction{Effect: effect, Setting: "path", Value: path, Rule: rule, RuleOrigin: line.Origin})
}
