package policies

import (
	"fmt"
	"slices"

	"sbx/internal/model/plan"
	"sbx/policies/ceiling"
)

// managedBlock is a managed_secret block.
type managedBlock struct {
	Secret
	audience ceiling.Audience
}

func (d decoder) managedSecret(n node) managedBlock {
	var block managedBlock
	var injection injection
	problemsBefore := len(d.problems)
	known := d.withAudience(&block.audience, injection.fields(d))
	known["users"], known["groups"] = d.notEmpty(known["users"]), d.notEmpty(known["groups"])
	block.Secret = Secret{Name: d.namedBlock(n, parseVariable, known), Source: d.source(n)}
	injection.applyTo(&block.Secret)
	if len(d.problems) == problemsBefore && len(block.Hosts) == 0 {
		d.add(n.line, "the managed secret %s needs hosts", block.Name)
	}
	return block
}

// managedTwice finds the names that have more than one block. A name has one value, so they could not differ in that.
func managedTwice(blocks []managedBlock) (problems []Problem) {
	for i, block := range blocks {
		at := slices.IndexFunc(blocks[:i], func(earlier managedBlock) bool { return earlier.Name == block.Name })
		if at >= 0 && block.Name != "" {
			message := fmt.Sprintf("the managed secret %s is already defined at %s", block.Name, blocks[at].Origin)
			problems = append(problems, Problem{block.Origin, message})
		}
	}
	return problems
}

// Managed returns the block of a managed secret, whoever it is for.
func (a *Admin) Managed(name string) (block Secret, found bool) {
	for _, block := range a.managed {
		if block.Name == name {
			return block.Secret, true
		}
	}
	return Secret{}, false
}

// ManagedNames returns the names of all managed_secret blocks, whoever they are for.
func (a *Admin) ManagedNames() (names []string) {
	for _, block := range a.managed {
		names = append(names, block.Name)
	}
	return names
}

// managedFor returns the managed secrets that the subject may use.
func (a *Admin) managedFor(who Subject) (secrets []Secret, err error) {
	member := ceiling.NewMember(who)
	for _, block := range a.managed {
		entitled, err := block.audience.Entitles(member)
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether the managed secret %s applies: %w", block.Name, err)
		}
		if entitled {
			secrets = append(secrets, block.Secret)
		}
	}
	return secrets, nil
}

func (c *Catalog) selectManaged() ([]Secret, error) {
	if len(c.admin.managed) == 0 {
		return nil, nil
	}
	who, err := c.caller.Subject()
	if err != nil {
		return nil, err
	}
	return c.admin.managedFor(who)
}

// ManagedSecret returns the caller's managed secret with this name, or nil. It is for messages: a start reports an
// error in finding out.
func (c *Catalog) ManagedSecret(name string) *Secret {
	managed, _ := c.Managed()
	return secretNamed(managed, name)
}

// addManaged puts the managed secrets in the place of all others with their names.
func (m *merger) addManaged() (err error) {
	p := m.policy
	if p.Managed, err = m.catalog.Managed(); err != nil {
		return err
	}
	p.Secrets = slices.DeleteFunc(p.Secrets, func(s Secret) bool {
		managed := p.ManagedSecret(s.Name)
		if managed != nil && (!s.Layer.Optional() || s.From != nil) {
			const format = "left out the secret %s of %s, because your administrator manages it (%s)"
			p.replaced = append(p.replaced, fmt.Sprintf(format, s.Name, s.Origin, managed.Origin))
		}
		return managed != nil
	})
	return nil
}

// ManagedSecret returns the managed secret with this name, or nil.
func (p *Policy) ManagedSecret(name string) *Secret { return secretNamed(p.Managed, name) }

func secretNamed(secrets []Secret, name string) *Secret {
	if at := slices.IndexFunc(secrets, func(s Secret) bool { return s.Name == name }); at >= 0 {
		return &secrets[at]
	}
	return nil
}

// Planned returns the secret as a plan has it, without a placeholder.
func (s Secret) Planned() plan.Secret {
	secret := plan.Secret{Name: s.Name, As: s.As, Origin: s.Origin, Read: s.From != nil}
	if s.As == plan.AsInject {
		secret.Hosts, secret.Header, secret.Prefix, secret.Exclusive = s.Hosts, s.Header, s.Prefix, s.Exclusive
	}
	return secret
}
