package watch

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/planner"
	"sbx/policies"
)

// Policy is the effective policy of a sandbox's project, as it is now.
type Policy struct {
	Entries []Entry `json:"entries"`
	// Differs says that the sandbox was started with another.
	Differs bool `json:"differs"`
}

// Entry is one value of a policy.
type Entry struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`
	Origin  string `json:"origin"`
}

// Policy explains the policy of a sandbox's project, with its agent if it runs one.
func (b *Board) Policy(id string) (Policy, error) {
	r, err := b.find(id, nil)
	if err != nil {
		return Policy{}, err
	}
	project, _, err := b.locate(r)
	if err != nil {
		return Policy{}, err
	}
	program, _, _ := strings.Cut(r.Command, " ")
	merged, err := project.Catalog.Merge(project.Defined, policies.Run{Command: program, Backend: r.Backend})
	if err != nil {
		return Policy{}, err
	}
	policy := Policy{Entries: []Entry{}, Differs: merged.Digest() != r.PolicyDigest}
	entries := merged.Entries()
	for _, pattern := range merged.AlwaysHide {
		entries = append(entries, policies.Entry{Setting: "always hidden", Value: pattern.Value, Source: pattern.Source})
	}
	for _, pattern := range merged.AlwaysProtect {
		entries = append(entries, policies.Entry{Setting: "always protected", Value: pattern.Value, Source: pattern.Source})
	}
	for _, e := range entries {
		policy.Entries = append(policy.Entries, Entry{e.Setting, b.brief(e.Value), b.brief(e.Origin.String())})
	}
	return policy, nil
}

func (b *Board) brief(s string) string {
	if rest, ok := strings.CutPrefix(s, b.places.Home+"/"); ok {
		s = "~/" + rest
	}
	return text.Line(s)
}

// allowAlways runs `sbxctl allow`, which also reaches the project's other sandboxes.
func (b *Board) allowAlways(r run, host string) error {
	_, arg, err := b.locate(r)
	if err == nil {
		err = sbxctl("allow", "--", arg, host)
	}
	if err != nil {
		return fmt.Errorf("%s was not added to the policy: %w", host, err)
	}
	return nil
}

// locate finds a sandbox's project, and what to call it. Its name may be another
// project's by now, or a folder's that no policy names, so the key decides.
func (b *Board) locate(r run) (project *planner.Located, arg string, err error) {
	if int(r.UID) != os.Getuid() {
		return nil, "", fail.New(fail.Denied, "the policy of %s belongs to %s", r.Project, r.User)
	}
	for _, arg := range []string{r.Project, r.Dir} {
		project, err = planner.Locate(planner.Request{Project: arg, Cwd: "/", Env: os.Environ(), User: account.Current, Places: b.places})
		if err == nil && project.Project.Key == r.ProjectKey {
			return project, arg, nil
		}
	}
	if err == nil {
		err = fail.New(fail.NotFound, "%s is no longer the project in %s", r.Project, r.Dir).WithHint("see `sbxctl projects`")
	}
	return nil, "", err
}

// sbxctl runs a command, and returns its message as a failure.
func sbxctl(args ...string) error {
	program, err := paths.Program("sbxctl")
	if err != nil {
		return err
	}
	message, err := exec.Command(program, args...).CombinedOutput()
	if err != nil && len(message) > 0 {
		cause, hint, _ := strings.Cut(strings.TrimSpace(string(message)), "\nhint: ")
		return &fail.Error{Kind: fail.Failed, Cause: strings.TrimPrefix(cause, "sbxctl: "), Hint: hint}
	}
	return err
}
