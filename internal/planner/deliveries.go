package planner

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/policies"
)

// Deliveries returns a sentence for each way in which the policy delivers a secret.
func (l *Located) Deliveries(secret string) []string {
	var ways, sentences []string
	agents := map[string][]string{}
	for _, agent := range append([]string{""}, l.Catalog.Agents()...) {
		way := l.delivery(agent, secret)
		if way != "" && !slices.Contains(ways, way) {
			ways = append(ways, way)
		}
		agents[way] = append(agents[way], agent)
	}
	for _, way := range ways {
		whom := "every command"
		if !slices.Contains(agents[way], "") {
			whom = strings.Join(agents[way], ", ")
		}
		sentences = append(sentences, fmt.Sprintf("for %s, %s", whom, way))
	}
	return sentences
}

func (l *Located) delivery(agent, name string) string {
	policy, err := l.Catalog.Merge(l.Defined, policies.Run{Command: agent})
	if err != nil {
		return ""
	}
	at := slices.IndexFunc(policy.Secrets, func(s policies.Secret) bool { return s.Name == name })
	if at < 0 {
		return ""
	}
	switch secret := policy.Secrets[at]; secret.As {
	case plan.AsInject:
		const format = "it is injected into the header %s of requests to %s, and the sandbox sees a placeholder"
		return fmt.Sprintf(format,
			secret.Header, strings.Join(secret.Hosts, ", "))
	case plan.AsFile:
		return fmt.Sprintf("it is a read-only file in the sandbox, and $%s holds its path", name)
	case plan.AsEnv:
		return fmt.Sprintf("it is in the sandbox's variable $%s", name)
	}
	return ""
}
