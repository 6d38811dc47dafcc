package ceiling

import (
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// Description is a ceiling as `sbxctl explain` shows it.
type Description struct {
	Name     string          `json:"name"`
	Origin   plan.Origin     `json:"origin"`
	Enforced bool            `json:"enforced"`
	Message  string          `json:"message"`
	Entries  []setting.Entry `json:"entries"`
}

// Describe formats each ceiling for display.
func (s Set) Describe() []Description {
	descriptions := make([]Description, len(s.ceilings))
	for i, c := range s.ceilings {
		descriptions[i] = Description{c.Name, c.Origin, !c.ReportOnly, c.Message.Value, c.entries()}
	}
	return descriptions
}

func (c *Ceiling) entries() []setting.Entry {
	all := appendBound([]setting.Entry{}, "backends", c.Backends)
	all = setting.AppendEntries(all, "nested", c.Nested)
	all = setting.AppendEntries(all, "containers", c.Containers)
	all = setting.AppendEntries(all, "snapshot", c.Snapshot)
	all = appendBound(all, "filesystem.within", c.Within)
	all = setting.AppendEntries(all, "filesystem.deny", c.Deny...)
	all = setting.AppendEntries(all, "filesystem.hide", c.Hide...)
	all = setting.AppendEntries(all, "filesystem.protect", c.Protect...)
	all = appendBound(all, "network.modes", c.Modes)
	all = appendBound(all, "network.allow", c.Allow)
	all = setting.AppendEntries(all, "network.deny", c.DenyHosts...)
	all = append(all, c.requestEntries()...)
	all = appendBound(all, "network.host_ports", c.HostPorts)
	all = appendBound(all, "network.host_sockets", c.HostSockets)
	all = appendBound(all, "env.pass", c.Pass)
	all = appendBound(all, "secrets.as", c.Deliveries)
	return append(all, c.Limits.Entries()...)
}

func appendBound[T comparable](entries []setting.Entry, name string, b Bound[T]) []setting.Entry {
	if b.IsSet() && len(b.Values) == 0 {
		return append(entries, setting.Entry{Setting: name, Value: "[]", Source: b.Source})
	}
	return setting.AppendEntries(entries, name, b.Values...)
}
