package verify

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"sbx/internal/cli/probe"
	"sbx/internal/model/plan"
	"sbx/internal/planner"
	"sbx/internal/workspace/safefs"
)

// testProject is a project in the scratch folder, with a policy and a state folder of its own. It is for the checks
// that rename or replace files, or that need another policy, so that they touch nothing of the user's.
type testProject struct {
	*trial
	request planner.Request
	dir     string
}

const testPolicy = `project %q {
  dir = %q
  network { mode = "none" }
  %s
}
`

// newProject creates a project with these extra lines of policy. It is forgotten when the test ends.
func (t *trial) newProject(folder, policy string) (*testProject, error) {
	top, name := t.path(folder), "verify-"+plan.NewID()
	p := &testProject{trial: t, request: t.request, dir: filepath.Join(top, "src/project")}
	p.request.Project, p.request.Cwd = name, p.dir
	p.request.Places.Config, p.request.Places.State = top+"/config", top+"/state"
	policies := p.request.Places.Policies()
	if err := errors.Join(safefs.MkdirPrivate(p.dir), safefs.MkdirPrivate(policies)); err != nil {
		return nil, err
	}
	// The home's own path may need escapes that HCL does not share with Go.
	dir := "~" + strings.TrimPrefix(p.dir, t.plan.Home)
	return p, safefs.Create(policies+"/"+name+".hcl", fmt.Appendf(nil, testPolicy, name, dir, policy))
}

// start starts a sandbox of the project, with more mounts. The caller must close it.
func (p *testProject) start(mounts ...plan.Mount) (*probe.Sandbox, error) {
	planned, err := planner.Build(p.request)
	if err != nil {
		return nil, err
	}
	planned.Plan.Mounts = append(planned.Plan.Mounts, mounts...)
	planned.Plan.Network.Publish = nil
	planned.Plan.Command.Label = label
	if err := p.ceilings.Check(*planned.Plan, p.backend.Name()); err != nil {
		return nil, err
	}
	p.undo = append(p.undo, func() error { return p.backend.Forget(planned.Plan.Project.Key) })
	return probe.Start(p.backend, planned.Plan)
}

// skipProject skips a check whose project does not start, usually because a ceiling forbids it.
func (e evidence) skipProject(err error) Check {
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return e.skip("its test project does not start: " + cause)
}
