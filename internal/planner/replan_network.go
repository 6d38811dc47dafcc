package planner

import (
	"slices"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/policies"
)

// This file plans a running sandbox's network and injected secrets again.

// liveNetwork gives now as much of wanted's network and secrets as can change while the sandbox runs.
func (b *builder) liveNetwork(now, wanted *policies.Policy) {
	network, to := &now.Network, wanted.Network
	network.Publish, network.HostPorts, network.HostSockets = to.Publish, to.HostPorts, to.HostSockets
	if b.plan.Network.Mode != plan.ModeAllowlist {
		return
	}
	had := policies.Values(network.Allow)
	network.Allow = slices.DeleteFunc(slices.Clone(to.Allow), func(host policies.Text) bool {
		return isLinkLocal(host.Value) && !slices.Contains(had, host.Value)
	})
	network.Deny, network.Quiet, network.HTTP, network.Git = to.Deny, to.Quiet, to.HTTP, to.Git
	if to.Mode.Value == plan.ModeNone { // the mode needs a restart, but the hosts can go at once
		network.Allow, network.HTTP = nil, nil
	}
	now.Secrets = b.liveSecrets(now.Secrets, wanted.Secrets)
}

// isLinkLocal is true for the addresses that a gateway's unit blocks, unless the start allows them.
func isLinkLocal(host string) bool {
	rule, err := hostrule.Parse(host)
	return err == nil && rule.Range.Addr().IsLinkLocalUnicast()
}

// liveSecrets stops sending a key whose block has changed, even if the new block needs a restart. The exceptions are an
// agent's own key, whose hosts depend on the user's providers, which only a start reads, and an exclusive one, whose
// hosts must not be opened to other credentials meanwhile.
func (b *builder) liveSecrets(had, wanted []policies.Secret) (now []policies.Secret) {
	for _, old := range had {
		at := slices.IndexFunc(wanted, func(s policies.Secret) bool { return s.Name == old.Name })
		ofAgent := at >= 0 && old.Layer == policies.LayerAgent && wanted[at].Layer == policies.LayerAgent
		staysExclusive := at >= 0 && old.Exclusive && wanted[at].Exclusive && !b.canInjectLive(wanted[at])
		if old.As != plan.AsInject || ofAgent || staysExclusive || !secretDiffers(had, wanted, old.Name) {
			now = append(now, old)
		}
	}
	for _, secret := range wanted {
		kept := slices.ContainsFunc(now, func(s policies.Secret) bool { return s.Name == secret.Name })
		if !kept && b.canInjectLive(secret) {
			now = append(now, secret)
		}
	}
	return now
}

// secretDiffers is false if neither list has the secret, as for one that a start has added for a provider.
func secretDiffers(a, b []policies.Secret, name string) bool {
	describe := func(list []policies.Secret) string {
		at := slices.IndexFunc(list, func(s policies.Secret) bool { return s.Name == name })
		if at < 0 {
			return ""
		}
		return (&policies.Settings{Secrets: list[at : at+1]}).Entries()[0].Value
	}
	return describe(a) != describe(b)
}

// followSecrets applies to the secrets in effect the change that their blocks have made from had to now.
func followSecrets(inEffect, had, now []policies.Secret) []policies.Secret {
	differs := func(s policies.Secret) bool { return secretDiffers(had, now, s.Name) }
	same := func(s policies.Secret) bool { return !differs(s) }
	return append(slices.DeleteFunc(slices.Clone(inEffect), differs), slices.DeleteFunc(slices.Clone(now), same)...)
}

// canInjectLive is false for a secret from a file, because only a start hides that file.
func (b *builder) canInjectLive(secret policies.Secret) bool {
	return secret.As == plan.AsInject && secret.Layer != policies.LayerAgent &&
		(secret.From == nil || secret.From.File == "") &&
		!slices.ContainsFunc(secret.Hosts, func(host string) bool { return !b.plan.Authority.Certifies(host) })
}

func (b *builder) amendNetwork(had *policies.Policy) error {
	b.planRules()
	if err := b.amendSockets(had.Network.HostSockets); err != nil {
		return err
	}
	return b.amendSecrets(had.Secrets)
}

// amendSockets keeps the sockets that the policy still lists as they are, even if their servers are down.
func (b *builder) amendSockets(had []policies.Text) error {
	listed := b.policy.Network.HostSockets
	if slices.Equal(policies.Values(had), policies.Values(listed)) {
		return nil
	}
	network := &b.plan.Network
	network.HostSockets = slices.DeleteFunc(slices.Clone(network.HostSockets), func(socket plan.HostSocket) bool {
		return !slices.ContainsFunc(listed, func(path policies.Text) bool {
			return path.Value == socket.Target || b.host.find(path.Value).real == socket.Source
		})
	})
	return b.relaySockets(notIn(had, listed))
}

// amendSecrets leaves it to the backend to find out which of the new secrets have a stored value.
func (b *builder) amendSecrets(had []policies.Secret) error {
	isGone := func(s plan.Secret) bool { return secretDiffers(had, b.policy.Secrets, s.Name) }
	b.plan.Secrets = slices.DeleteFunc(slices.Clone(b.plan.Secrets), isGone)
	network := &b.plan.Network
	network.Awaited = slices.DeleteFunc(slices.Clone(network.Awaited), isGone)
	for _, secret := range b.policy.Secrets {
		if !secretDiffers(had, b.policy.Secrets, secret.Name) {
			continue
		}
		planned := b.planSecret(secret)
		if secret.From == nil {
			network.Awaited = append(network.Awaited, planned)
		} else if err := b.deliverFrom(secret); err != nil {
			return err
		}
		if !slices.ContainsFunc(had, func(s policies.Secret) bool { return s.Name == secret.Name }) {
			b.note("if a program in the sandbox needs the variable, run this inside: export %s=%s",
				secret.Name, planned.Placeholder)
		}
	}
	return nil
}

// uncertified lists the http and git blocks for whose hosts the sandbox's programs would accept no certificate.
// The blocks are in force, so the gateway refuses TLS to those hosts.
func (b *builder) uncertified() (list []Pending) {
	var blocks policies.Settings
	for _, block := range b.policy.Network.HTTP {
		if b.plan.Network.Mode == plan.ModeAllowlist && !b.plan.Authority.Certifies(block.Host) {
			blocks.Network.HTTP = append(blocks.Network.HTTP, block)
		}
	}
	for _, block := range b.policy.Network.Git {
		if b.plan.Network.Mode == plan.ModeAllowlist && !b.plan.Authority.Certifies(block.Host) {
			blocks.Network.Git = append(blocks.Network.Git, block)
		}
	}
	for _, entry := range blocks.Entries() {
		list = append(list, Pending{Entry: entry})
	}
	return list
}
