package policies

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/internal/model/text"
)

// Entries lists every value that is set, in the order of the documentation.
func (s *Settings) Entries() []Entry {
	all := setting.AppendEntries([]Entry{}, "use", s.Use...)
	all = setting.AppendEntries(all, "nested", s.Nested)
	all = setting.AppendEntries(all, "containers", s.Containers)
	all = setting.AppendEntries(all, "snapshot", s.Snapshot)
	all = setting.AppendEntries(all, "agent_note", s.AgentNote)
	for _, list := range s.textLists() {
		switch list.values {
		case &s.Network.Allow:
			all = setting.AppendEntries(all, "network.mode", s.Network.Mode)
		case &s.Network.HostSockets:
			for _, rule := range s.Network.HTTP {
				all = append(all, rule.entry())
			}
			for _, rule := range s.Network.Git {
				all = append(all, rule.entry())
			}
			all = setting.AppendEntries(all, "network.publish", s.Network.Publish...)
			all = setting.AppendEntries(all, "network.host_ports", s.Network.HostPorts...)
		case &s.Env.Pass:
			all = setting.AppendEntries(all, "network.pool", s.Network.Pool)
		}
		all = setting.AppendEntries(all, list.setting, *list.values...)
	}
	for _, v := range s.Env.Set {
		all = append(all, Entry{Setting: "env.set", Value: v.Name + "=" + v.Value, Source: v.Source})
	}
	for _, secret := range s.Secrets {
		all = append(all, Entry{Setting: "secret", Value: secret.describe(), Source: secret.Source})
	}
	return append(all, s.Limits.Entries()...)
}

func (h HTTP) entry() Entry {
	return Entry{Setting: "network.http", Value: h.describe(), Source: h.Source}
}

func (h HTTP) describe() string { return h.Rule().String() }

// Rule returns the block as a plan has it.
func (h HTTP) Rule() plan.HTTPRule {
	return plan.HTTPRule{Rule: plan.Rule{Host: h.Host, Origin: h.Origin}, Methods: h.Methods, Paths: h.Paths}
}

func (s Secret) describe() string {
	description := s.Name + " as " + string(s.As)
	if s.As == plan.AsInject {
		description += fmt.Sprintf(" into %q for %s", s.Header+": "+s.Prefix+"...", strings.Join(s.Hosts, ", "))
	}
	if s.Exclusive {
		description += ", exclusive"
	}
	if s.From != nil {
		description += ", from " + s.From.describe()
	}
	return description
}

// ManagedEntries lists the managed secrets, which are not part of the settings.
func (p *Policy) ManagedEntries() (entries []Entry) {
	for _, secret := range p.Managed {
		entries = append(entries, Entry{Setting: "managed_secret", Value: secret.describe(), Source: secret.Source})
	}
	return entries
}

// Digest identifies the effective policy, regardless of where its values were written. It is stored in records and in
// the journal, so the order and form of what is hashed must not change between versions.
func (p *Policy) Digest() string {
	fields := []string{p.Project.Dir}
	for _, agent := range p.Agents {
		fields = append(fields, agent.Name, agent.Setup, text.Shell(agent.Command...))
	}
	fields = append(fields, Values(p.Network.Allow)...)
	rest := p.Settings
	rest.Network.Allow = nil
	if rest.Snapshot.Value { // the default, which digests from before this setting do not include
		rest.Snapshot = Value[bool]{}
	}
	entries := setting.AppendEntries(append(rest.Entries(), p.ManagedEntries()...), "always_hide", p.AlwaysHide...)
	for _, e := range setting.AppendEntries(entries, "always_protect", p.AlwaysProtect...) {
		fields = append(fields, e.Setting, e.Value)
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.Join(fields, "\x00")+"\x00")))
}
