package planner

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/policies"
)

// Delivery is one way in which a project's policy delivers a secret.
type Delivery struct {
	policies.Secret
	// agents lists those that get it in this way. "" stands for any other command.
	agents []string
	// managed is true if the block is the administrator's, and so is the value.
	managed bool
}

// Deliveries returns each way in which the policy delivers a secret.
func (l *Located) Deliveries(name string) (all []Delivery) {
	if managed := l.Catalog.ManagedSecret(name); managed != nil {
		return []Delivery{{Secret: *managed, agents: []string{""}, managed: true}}
	}
	for _, agent := range append([]string{""}, l.Catalog.Agents()...) {
		policy, err := l.policyWithProviders(agent)
		if err != nil {
			continue
		}
		at := slices.IndexFunc(policy.Secrets, func(s policies.Secret) bool { return s.Name == name })
		if at < 0 {
			continue
		}
		found := Delivery{Secret: policy.Secrets[at], agents: []string{agent}}
		if same := slices.IndexFunc(all, func(d Delivery) bool { return d.way() == found.way() }); same >= 0 {
			all[same].agents = append(all[same].agents, agent)
		} else {
			all = append(all, found)
		}
	}
	return all
}

// policyWithProviders returns an agent's policy with its keys redirected, as they are once their providers are allowed.
func (l *Located) policyWithProviders(agent string) (*policies.Policy, error) {
	b, err := l.readAgent(agent)
	if b == nil {
		return nil, err
	}
	for _, agent := range b.agents {
		for _, p := range b.findProviders(agent) {
			b.redirectSecrets(p, func(hostrule.Rule) bool { return true })
		}
	}
	return b.policy, nil
}

// String says what becomes of a stored value.
func (d Delivery) String() string {
	if slices.Contains(d.agents, "") {
		return "for every command, " + d.way()
	}
	return "for " + strings.Join(d.agents, ", ") + ", " + d.way()
}

func (d Delivery) way() string {
	switch {
	case d.managed:
		return fmt.Sprintf("it is not used, because your administrator manages %s (%s)", d.Name, d.Origin)
	case d.From != nil:
		return fmt.Sprintf("it is not used, because %s reads %s from %s", d.From.Origin, d.Name, d.From)
	case d.As == plan.AsInject:
		const format = "it is injected into the header %s of requests to %s, and the sandbox sees a placeholder"
		return fmt.Sprintf(format, d.Header, strings.Join(d.Hosts, ", "))
	case d.As == plan.AsFile:
		return fmt.Sprintf("it is a read-only file in the sandbox, and $%s holds its path", d.Name)
	}
	return fmt.Sprintf("it is in the sandbox's variable $%s", d.Name)
}
