package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/planner"
	"sbx/policies"
)

func (im *Import) findProviders() {
	var all []*planner.Provider
	for _, agent := range im.req.Catalog.Agents() {
		found, err := planner.Providers(im.req.Start, agent)
		if err != nil {
			im.leaveOut(Providers, agent, err)
		}
		all = append(all, found...)
	}
	// If two keys need the same secret, the one that a start would stop for comes first.
	for _, hasHost := range []bool{true, false} {
		for _, p := range all {
			if hasHost == (p.Host != "") {
				im.addProvider(p, all)
			}
		}
	}
}

func (im *Import) addProvider(p *planner.Provider, all []*planner.Provider) {
	name := title(p.Agent, "provider", p.Name)
	if p.Host == "" {
		name = "the key for " + p.Name // several agents may share it
	}
	im.add(name, func(it *Item) error { return it.provider(p, all) }, Providers, p.Agent, p.Name)
}

func (it *Item) provider(p *planner.Provider, all []*planner.Provider) error {
	if p.Host != "" {
		it.from(p.From)
	}
	if p.Key != "" {
		it.from(p.KeyFrom)
	}
	if p.Untrusted {
		return fmt.Errorf("a sandbox could have chosen %s", cmp.Or(p.Host, "its key"))
	}
	managed, reaches := p.Managed(it.policy)
	isReplaced := reaches || (managed != nil && managed.Name == p.Secret)
	if isReplaced && !reaches && p.Host != "" && p.Key != "" {
		return fmt.Errorf("your administrator manages %s, and %s sends it only to %s",
			managed.Name, managed.Origin, strings.Join(managed.Hosts, ", "))
	}
	if p.Host != "" {
		if err := it.reach(serverOf(p)); err != nil {
			return err
		}
	}
	if p.Key != "" && isReplaced {
		it.note("left out the key: your administrator's %s is used instead (%s)", managed.Name, managed.Origin)
	} else if p.Key != "" {
		if err := it.providerKey(p, all); err != nil {
			it.note("left out the key: %v", err)
		}
	}
	return nil
}

func serverOf(p *planner.Provider) server {
	if p.HostPort != 0 {
		return server{Rule: hostrule.Rule{Name: "localhost", Port: p.HostPort}}
	}
	rule, _ := hostrule.Parse(p.Host) // the planner has checked it
	if rule.Port == 0 {
		rule.Port = map[bool]uint16{true: 443, false: 80}[p.TLS]
	}
	return server{rule, p.TLS}
}

// providerKey stores a key under the name that the agent expects. Other agents may expect the same name, so a key that
// is only used with a host of its own gets a block that keeps it from their usual APIs.
func (it *Item) providerKey(p *planner.Provider, all []*planner.Provider) error {
	s := secret{Secret: policies.Secret{Name: p.Secret}, value: p.Key, purpose: Providers}
	block, hasBlock := it.block(s.Name)
	hasBlock = hasBlock && block.Layer != policies.LayerAgent
	isImported := it.home.record[it.valueKey(s.Name)] != ""
	switch {
	case it.keys[s.Name] == p.Key || (hasBlock && block.From != nil):
		return nil
	case it.keys[s.Name] != "":
		return fmt.Errorf("another provider has a different key in %s, and a project has only one", s.Name)
	case slices.Contains(it.req.Stored, s.Name) && !isImported:
		return fmt.Errorf("you have stored %s for this project; to replace it, first run: sbxctl secret rm %s %[1]s",
			s.Name, it.req.Defined.Argument())
	case p.Host == "" && !isImported && slices.Contains(it.req.Defaults, s.Name):
		return nil
	case hasBlock && !sendsOnlyWhereItBelongs(block, p):
		return fmt.Errorf("%s would send %s somewhere else", block.Origin, s.Name)
	}
	hosts, usedWithUsualAPI := hostsOfKey(p, all)
	switch {
	case hasBlock:
		s.Secret, s.inPolicy = block, true
	case it.policy.Network.Mode.Value == plan.ModeHost || (p.Host != "" && !it.canInject(serverOf(p))):
		s.As = plan.AsEnv
	case usedWithUsualAPI:
		s.As, s.inPolicy = plan.AsInject, true // each agent's own block says where it goes
	default:
		s.As, s.Hosts, s.Header, s.Prefix = plan.AsInject, hosts, authorization, plan.DefaultPrefix
	}
	if !plan.FitsHeader([]byte(p.Key)) {
		return fmt.Errorf("%s has a control character", text.Line(p.KeyFrom))
	}
	err := it.keepSecret(s)
	if err == nil {
		it.keys[s.Name] = p.Key
	}
	return err
}

// sendsOnlyWhereItBelongs judges a block that the user or the repository has written for a provider's key.
func sendsOnlyWhereItBelongs(block policies.Secret, p *planner.Provider) bool {
	switch {
	case block.Layer == policies.LayerRepo:
		return false
	case block.As != plan.AsInject:
		return true
	}
	return p.Host == "" || AnyAllows(block.Hosts, serverOf(p).Rule)
}

// hostsOfKey returns the hosts to which the user's agents send a provider's key.
func hostsOfKey(p *planner.Provider, all []*planner.Provider) (hosts []string, usualAPI bool) {
	for _, other := range all {
		switch to := serverOf(other); {
		case other.Secret != p.Secret || other.Key != p.Key || other.Untrusted:
		case other.Host == "":
			usualAPI = true
		case to.secure && to.Name != "":
			hosts = append(hosts, to.rule())
		}
	}
	return unique(hosts), usualAPI
}
