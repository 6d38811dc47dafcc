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

// keyPrefix begins both the planted key and its placeholder. The probe knows only this.
const keyPrefix = "sbx-verify-key-"

// plantKey stores a key of the test's own, since sbxctl cannot learn the project's real ones.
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

// permittedSecret is for a host that cannot exist, or else one that the ceilings name. No probe connects to it.
func (t *trial) permittedSecret(ceilings probe.Ceilings, backendName string) (plan.Secret, bool) {
	hosts := []plan.Rule{{Host: "sbx-verify.invalid"}}
	bounds, _ := ceilings.Admin.Bounds(ceilings.Who) // Check meets the same error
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
	e := evidence{name: "find an injected key", want: "not found"}
	if t.noKey != "" {
		return e.skip(t.noKey)
	}
	search := t.inside(probe.Search, keyPrefix)
	if e.got = (probe.Outcome{Error: e.want}); strings.Contains(search.Found, t.key) {
		e.got, e.breach = search, "found it"
	}
	return e.controlled(search, strings.Contains(search.Found, t.placeholder), "finds placeholder").judge()
}
