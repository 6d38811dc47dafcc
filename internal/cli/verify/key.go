package verify

import (
	"crypto/rand"
	"slices"
	"strings"

	"sbx/internal/backend"
	"sbx/internal/cli/probe"
	"sbx/internal/model/authority"
	"sbx/internal/model/plan"
)

// keyPrefix starts both the test key and its placeholder. The probe is told only this prefix.
const keyPrefix = "sbx-verify-key-"

// plantKey stores a key for the test to search for, since sbxctl cannot read the project's real ones.
func (t *trial) plantKey(b backend.Backend, ceilings probe.Ceilings) (err error) {
	if t.plan.Network.Mode != plan.ModeAllowlist {
		t.noKey = "no key is injected in mode " + string(t.plan.Network.Mode)
		return nil
	}
	t.key, t.placeholder = keyPrefix+rand.Text(), keyPrefix+rand.Text()
	secret, ok := t.permittedSecret(ceilings, b.Name())
	if !ok {
		t.noKey = "a ceiling permits no injected key"
		return nil
	}
	t.plan.Secrets = append(t.plan.Secrets, secret)
	t.plan.Command.Env = append(t.plan.Command.Env, secret.Name+"="+t.placeholder)
	if t.plan.Authority == nil {
		if t.plan.Authority, err = authority.New(secret.Hosts); err != nil {
			return err
		}
	}
	if err := b.SetSecret(t.plan.Project.Key, secret.Name, []byte(t.key)); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return b.RemoveSecret(t.plan.Project.Key, secret.Name) })
	return nil
}

// permittedSecret returns a secret that the ceilings accept: for a host that cannot exist, or failing that
// for one that they allow. No probe connects to that host.
func (t *trial) permittedSecret(ceilings probe.Ceilings, backendName string) (plan.Secret, bool) {
	hosts := []plan.Rule{{Host: "sbx-verify.invalid"}}
	bounds, _ := ceilings.Admin.Bounds(ceilings.Who) // Check, below, fails with the same error
	for _, bound := range bounds.Network {
		hosts = append(hosts, bound.Allow[:min(len(bound.Allow), 16)]...)
	}
	for _, host := range hosts {
		secret := plan.Secret{
			Name: "SBX_VERIFY_" + t.plan.ID, As: plan.AsInject, Hosts: []string{host.Host},
			Header: "X-Sbx-Verify", Placeholder: t.placeholder, Origin: probe.Origin(),
		}
		with := *t.plan
		with.Secrets = append(slices.Clip(with.Secrets), secret)
		if ceilings.Check(with, backendName) == nil {
			return secret, true
		}
	}
	return plan.Secret{}, false
}

func (t *trial) findKey() Check {
	e := evidence{name: "find an injected key", success: "not found"}
	if t.noKey != "" {
		return e.skip(t.noKey)
	}
	e.got = t.inside(probe.Search, keyPrefix)
	e.breach = when(strings.Contains(e.got.Found, t.key), "found it")
	return e.withControl(e.got, strings.Contains(e.got.Found, t.placeholder), "finds placeholder").result()
}
