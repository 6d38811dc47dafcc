package planner

import (
	"fmt"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/policies"
)

// storedSecrets lists the secrets that have a stored value. It asks the backend only if the policy needs one.
func (b *builder) storedSecrets() (names []string, err error) {
	for _, secret := range b.policy.Secrets {
		if secret.From == nil {
			names = append(names, secret.Name)
		}
	}
	if len(names)+len(b.yielded) == 0 || b.req.Stored == nil {
		return names, nil
	}
	own, defaults, err := b.req.Stored(b.Project.Key)
	return slices.Concat(own, defaults), err
}

func (b *builder) deliverSecrets() error {
	stored, err := b.storedSecrets()
	if err != nil {
		return fmt.Errorf("cannot list the project's secrets: %w", err)
	}
	b.plan.Secrets = []plan.Secret{}
	for _, secret := range b.policy.Secrets {
		switch {
		case secret.From != nil:
			err = b.deliverFrom(secret)
		case slices.Contains(stored, secret.Name):
			err = b.deliver(secret, nil)
		case !secret.Layer.Optional():
			const hint = "run `%s`, or `sbxctl secret set --default %s` for all your projects"
			err = refusal(secret.Origin, "the secret %s has no value", secret.Name).
				WithHint(hint, b.secretCommand(secret.Name), secret.Name)
		case secret.As == plan.AsInject && b.plan.Network.Mode == plan.ModeAllowlist && b.policy.PermitsSecret(secret):
			// A provider may have brought the secret or its hosts, and without a value it must not stop the start.
			b.plan.Network.Awaited = append(b.plan.Network.Awaited, b.planSecret(secret))
		}
		if err != nil {
			return err
		}
	}
	for _, name := range b.yielded {
		if slices.Contains(stored, name) {
			b.leaveOut("your secret %s, since a managed one takes its place", name)
		}
	}
	return b.deliverManaged()
}

func (b *builder) secretCommand(name string) string {
	return text.Shell("sbxctl", "secret", "set", b.req.Project, name)
}

func (b *builder) planSecret(from policies.Secret) plan.Secret {
	secret := from.Planned()
	if secret.As == plan.AsInject {
		secret.Placeholder = plan.Placeholder(b.Project.Key, secret.Name, secret.Hosts)
	}
	return secret
}

// deliver adds a secret to the plan. given is nil for a stored value.
func (b *builder) deliver(from policies.Secret, given []byte) error {
	secret := b.planSecret(from)
	secret.Given = given
	delete(b.env, secret.Name)
	if secret.As == plan.AsInject {
		if b.plan.Network.Mode == plan.ModeHost {
			return b.refuseInjection(from)
		}
		b.env[secret.Name] = secret.Placeholder
		if from.From != nil && b.env[from.From.Env] != "" && b.env[from.From.Env] == string(given) {
			b.env[from.From.Env] = secret.Placeholder // env.pass has brought it in under its other name
		}
	}
	b.plan.Secrets = append(b.plan.Secrets, secret)
	return nil
}

func (b *builder) refuseInjection(secret policies.Secret) error {
	if b.req.Stored == nil && secret.Layer.Optional() {
		return nil // it may well have no value, and then it would be skipped
	}
	const format = `the secret %s cannot be kept out of the sandbox in network mode "host", which has no gateway`
	return refusal(secret.Origin, format, secret.Name).
		WithHint(`write secret %q { as = "env" } in the project, or use mode = "allowlist"`, secret.Name)
}
