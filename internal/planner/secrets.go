package planner

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/policies"
)

// askStore starts to find out which of the policy's secrets have a value.
func (b *builder) askStore() func() ([]string, error) {
	if len(b.policy.Secrets) == 0 || b.req.Stored == nil {
		return func() (all []string, _ error) {
			for _, secret := range b.policy.Secrets {
				all = append(all, secret.Name)
			}
			return all, nil
		}
	}
	return inBackground(func() ([]string, error) {
		own, defaults, err := b.req.Stored(b.Project.Key)
		return slices.Concat(own, defaults), err
	})
}

func (b *builder) deliverSecrets() error {
	stored, err := b.stored()
	if err != nil {
		return fmt.Errorf("cannot list the project's secrets: %w", err)
	}
	b.plan.Secrets = []plan.Secret{}
	for _, secret := range b.policy.Secrets {
		switch {
		case slices.Contains(stored, secret.Name):
			err = b.deliver(secret)
		case !secret.Layer.Optional():
			err = refusal(secret.Origin, "the secret %s has no value", secret.Name).WithHint("%s", b.secretCommand(secret.Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) secretCommand(name string) string {
	return text.Shell("sbxctl", "secret", "set", b.req.Project, name)
}

func (b *builder) deliver(from policies.Secret) error {
	secret := plan.Secret{Name: from.Name, As: from.As, Origin: from.Origin}
	delete(b.env, secret.Name)
	if secret.As == plan.AsInject {
		if b.plan.Network.Mode == plan.ModeHost {
			return b.refuseInjection(from)
		}
		secret.Hosts, secret.Header, secret.Prefix = from.Hosts, from.Header, from.Prefix
		secret.Placeholder = placeholder(b.Project.Key, secret)
		b.env[secret.Name] = secret.Placeholder
	}
	b.plan.Secrets = append(b.plan.Secrets, secret)
	return nil
}

func (b *builder) refuseInjection(secret policies.Secret) error {
	if b.req.Stored == nil && secret.Layer.Optional() {
		return nil // nobody knows whether it has a value
	}
	refused := fail.New(fail.InvalidPolicy, "the secret %s cannot be kept out of the sandbox in network mode \"host\", which has no gateway", secret.Name)
	return cite(refused, secret.Origin).WithHint("write secret %q { as = \"env\" } in the project, or use mode = \"allowlist\"", secret.Name)
}

// placeholder is the same on every run, since agents remember a key that the
// user approved. It owes nothing to the value.
func placeholder(key string, secret plan.Secret) string {
	sum := sha256.Sum256([]byte(key + "\x00" + secret.Name))
	start := "sk-sbx-placeholder-"
	if slices.Contains(secret.Hosts, "api.github.com") {
		start = "github_pat_sbx_placeholder_" // GitHub's clients ignore a token of another shape
	}
	return start + hex.EncodeToString(sum[:20])
}
