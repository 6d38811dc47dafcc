package planner

import (
	"fmt"
	"slices"

	"sbx/internal/model/plan"
	"sbx/policies"
)

// deliverManaged gives the sandbox the placeholders of the managed secrets. sbxd alone decides about their values.
func (b *builder) deliverManaged() error {
	if len(b.policy.Managed) == 0 || b.plan.Network.Mode == plan.ModeNone {
		return nil
	}
	var stored []string
	if b.req.Backend == plan.BackendSystemd && b.req.Stored != nil {
		var err error
		if stored, _, err = b.req.Stored(plan.ManagedKey); err != nil {
			return fmt.Errorf("cannot list the managed secrets: %w", err)
		}
	}
	for _, block := range b.policy.Managed {
		delete(b.env, block.Name)
		if why := b.whyNoManaged(); why != "" {
			b.note("left out the managed secret %s: %s", block.Name, why)
			continue
		}
		secret := b.planSecret(block)
		b.env[secret.Name] = secret.Placeholder
		b.plan.Managed = append(b.plan.Managed, secret)
		if b.req.Stored != nil && !slices.Contains(stored, secret.Name) {
			b.note("the managed secret %[1]s has no value on this machine\n"+
				"hint: ask your administrator to run `sbxctl secret set --managed %[1]s`", secret.Name)
		}
	}
	return nil
}

// whyNoManaged returns "" if the sandbox can use managed secrets.
func (b *builder) whyNoManaged() string {
	switch {
	case b.req.Backend == plan.BackendRootless:
		return "only the systemd backend can use it"
	case b.plan.Network.Mode == plan.ModeHost:
		return `network mode "host" has no gateway to inject it`
	}
	return ""
}

// Managed returns the managed secret that can be the provider's key, or nil, and whether it goes to the base URL.
func (p *Provider) Managed(policy *policies.Policy) (secret *policies.Secret, reaches bool) {
	for _, name := range p.secrets {
		if secret := policy.ManagedSecret(name); secret != nil {
			return secret, p.isReachedBy(secret.Hosts)
		}
	}
	return nil, false
}

// yieldToManaged leaves out the agent's other keys for a provider that gets a managed one. The agent might prefer them,
// and would send a user's personal token to their company's server.
func (b *builder) yieldToManaged(p *Provider) (yielded bool) {
	if _, reaches := p.Managed(b.policy); !reaches {
		return false
	}
	b.policy.Secrets = slices.DeleteFunc(b.policy.Secrets, func(s policies.Secret) bool {
		yields := s.Layer == policies.LayerAgent && slices.Contains(p.secrets, s.Name)
		if yields {
			b.yielded = append(b.yielded, s.Name)
		}
		return yields
	})
	return true
}
