// Package allow grants more to running sandboxes and to a project's policy, for `sbxctl allow`, `reload`, `answer` and
// `watch`. It prints nothing.
package allow

import (
	"cmp"
	"strconv"

	"sbx/internal/model/fail"
	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/policies"
	"sbx/policies/edit"
)

// Check parses hosts as the user typed them and returns them in canonical form.
// It fails if adding one to the project's allowlist would have no effect.
func Check(catalog *policies.Catalog, project policies.Project, typed []string) ([]string, error) {
	var hosts []string
	for _, arg := range typed {
		host, err := policies.ParseHost(arg)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	policy, err := catalog.Merge(project, policies.Run{})
	if err != nil {
		return nil, err
	}
	if err := checkHosts(policy, hosts); err != nil {
		return nil, err
	}
	if mode := policy.Network.Mode; mode.Value != plan.ModeAllowlist && len(hosts) > 0 {
		const format = "the project's network mode is %q, which has no allowlist\n  %s sets it"
		return nil, fail.New(fail.InvalidPolicy, format, mode.Value, mode.Origin).WithHint(`use mode = "allowlist"`)
	}
	return hosts, nil
}

// checkHosts fails if something else in the policy keeps one of the hosts from being reached.
func checkHosts(policy *policies.Policy, hosts []string) error {
	for _, host := range hosts {
		err := cmp.Or(checkNotLocalhost(policy.Project, host), checkNotOverridden(policy.Network, host))
		if err != nil {
			return err
		}
	}
	return nil
}

func checkNotLocalhost(project policies.Project, host string) error {
	rule, _ := hostrule.Parse(host)
	if !hostrule.IsLocalhost(rule.Name) {
		return nil
	}
	return fail.New(fail.InvalidPolicy, "cannot allow %s: in a sandbox, that is the sandbox itself", host).
		WithHint("%s", HostPortHint(project, rule))
}

// HostPortHint says how to reach the port of the host's loopback that a rule names.
func HostPortHint(project policies.Project, rule hostrule.Rule) string {
	port := "PORT"
	if rule.Port != 0 {
		port = strconv.Itoa(int(rule.Port))
	}
	return "to reach that port of the host: sbxctl allow " + project.Argument() + " --host-port " + port
}

func checkNotOverridden(network policies.Network, host string) error {
	for _, deny := range network.Deny {
		if covers(deny.Value, host, hostrule.Rule.Denies) {
			const format = "cannot allow %s: deny wins over every allow\n  %s denies %s"
			return fail.New(fail.Denied, format, host, deny.Origin, deny.Value).WithHint("remove it from deny first")
		}
	}
	for _, block := range network.Git {
		if _, found := plan.RulesOutSSH([]plan.GitRule{block.Rule()}, host); found {
			const format = "cannot allow %s: a host with a git block cannot be reached over ssh\n  %s has that block"
			return fail.New(fail.Denied, format, host, block.Origin).WithHint("use an https:// remote")
		}
	}
	for _, block := range network.HTTP {
		if covers(block.Host, host, hostrule.Rule.Allows) {
			const format = "cannot allow all of %s: its http block wins over allow\n  %s has that block"
			return fail.New(fail.Denied, format, host, block.Origin).
				WithHint("add an http block with the methods and paths that you need")
		}
	}
	return nil
}

// covers reports whether a rule of the policy matches all of host. Package policies has validated both strings.
func covers(rule, host string, matches func(outer, inner hostrule.Rule) bool) bool {
	outer, _ := hostrule.Parse(rule)
	inner, _ := hostrule.Parse(host)
	return matches(outer, inner)
}

// InPolicy adds to the project's policy file, which it creates if there is none. It returns the project as it then is.
func InPolicy(catalog *policies.Catalog, project policies.Project, more edit.Additions) (policies.Project, error) {
	if !project.Registered {
		// A refusal must not leave a new file behind.
		if _, err := edit.Check(catalog, project, more); err != nil {
			return project, err
		}
	}
	catalog, registered, err := edit.Register(catalog, project)
	if err != nil {
		return project, err
	}
	_, err = edit.Add(catalog, registered, more)
	return registered, err
}
