package policies

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

// Entry is one value of a policy, in words.
type Entry struct {
	// Setting is the block and the attribute, such as network.allow.
	Setting string `json:"setting"`
	Value   string `json:"value"`
	Source
}

func entry[T any](setting string, v Value[T]) Entry {
	return Entry{setting, describe(setting, v.Value), v.Source}
}

func describe[T any](setting string, value T) string {
	switch v := any(value).(type) {
	case string:
		return v
	case time.Duration:
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(v.String())
	case uint64:
		if setting == settingMemory {
			return text.Size(v)
		}
	}
	return fmt.Sprint(value)
}

const settingMemory = "limits.memory"

func appendEntries[T any](entries []Entry, setting string, values ...Value[T]) []Entry {
	for _, v := range values {
		if v.IsSet() {
			entries = append(entries, entry(setting, v))
		}
	}
	return entries
}

// Entries lists every value that is set.
func (s *Settings) Entries() []Entry {
	all := appendEntries([]Entry{}, "use", s.Use...)
	all = appendEntries(all, "nested", s.Nested)
	for _, list := range s.textLists() {
		switch list.values {
		case &s.Network.Allow:
			all = appendEntries(all, "network.mode", s.Network.Mode)
		case &s.Network.HostSockets:
			for _, rule := range s.Network.HTTP {
				all = append(all, rule.entry())
			}
			all = appendEntries(all, "network.publish", s.Network.Publish...)
			all = appendEntries(all, "network.host_ports", s.Network.HostPorts...)
		}
		all = appendEntries(all, list.setting, *list.values...)
	}
	for _, variable := range s.Env.Set {
		all = append(all, Entry{"env.set", variable.Name + "=" + variable.Value, variable.Source})
	}
	for _, secret := range s.Secrets {
		all = append(all, secret.entry())
	}
	all = appendEntries(all, settingMemory, s.Limits.Memory)
	all = appendEntries(all, "limits.cpus", s.Limits.CPUs)
	all = appendEntries(all, "limits.tasks", s.Limits.Tasks)
	return appendEntries(all, "limits.runtime", s.Limits.Runtime)
}

func (h HTTP) entry() Entry { return Entry{"network.http", h.describe(), h.Source} }

func (h HTTP) describe() string {
	words := h.Host
	if len(h.Methods) > 0 {
		words += " " + strings.Join(h.Methods, ",")
	}
	for _, path := range h.Paths {
		words += fmt.Sprintf(" %q", path)
	}
	return words
}

func (s Secret) entry() Entry {
	words := s.Name + " as " + string(s.As)
	if s.As == plan.AsInject {
		words += fmt.Sprintf(" into %q for %s", s.Header+": "+s.Prefix+"...", strings.Join(s.Hosts, ", "))
	}
	return Entry{"secret", words, s.Source}
}

// Digest identifies the effective policy, wherever its values were written.
func (p *Policy) Digest() string {
	sum := sha256.New()
	out := bufio.NewWriter(sum)
	write := func(words ...string) {
		for _, word := range words {
			_, _ = out.WriteString(word) // a hash takes all
			_ = out.WriteByte(0)
		}
	}
	write(p.Project.Dir)
	for _, agent := range p.Agents {
		write(agent.Name, agent.Setup, text.Shell(agent.Command...))
	}
	// The one list that may be long is not copied.
	rest := p.Settings
	rest.Network.Allow = nil
	for _, host := range p.Network.Allow {
		write(host.Value)
	}
	for _, e := range appendEntries(appendEntries(rest.Entries(), "always_hide", p.AlwaysHide...), "always_protect", p.AlwaysProtect...) {
		write(e.Setting, e.Value)
	}
	_ = out.Flush()
	return "sha256:" + hex.EncodeToString(sum.Sum(nil))
}

// Ceiling is a ceiling in words.
type Ceiling struct {
	Name     string      `json:"name"`
	Origin   plan.Origin `json:"origin"`
	Enforced bool        `json:"enforced"`
	Message  string      `json:"message"`
	Entries  []Entry     `json:"entries"`
}

// Ceilings describes the ceilings that apply to the user.
func (c *Catalog) Ceilings() ([]Ceiling, error) {
	ceilings, err := c.ceilings()
	described := make([]Ceiling, len(ceilings))
	for i, c := range ceilings {
		described[i] = Ceiling{c.name, c.origin, !c.reportOnly, c.message.Value, c.entries()}
	}
	return described, err
}

func (c *ceiling) entries() []Entry {
	all := appendBound([]Entry{}, "backends", c.backends)
	all = appendEntries(all, "nested", c.nested)
	all = appendBound(all, "filesystem.within", c.within)
	all = appendEntries(all, "filesystem.deny", c.deny...)
	all = appendEntries(all, "filesystem.hide", c.hide...)
	all = appendEntries(all, "filesystem.protect", c.protect...)
	all = appendBound(all, "network.modes", c.modes)
	all = appendBound(all, "network.allow", c.allow)
	all = appendEntries(all, "network.deny", c.denyHosts...)
	all = appendBound(all, "network.host_ports", c.hostPorts)
	all = appendBound(all, "network.host_sockets", c.hostSockets)
	all = appendBound(all, "env.pass", c.pass)
	all = appendBound(all, "secrets.as", c.deliveries)
	return append(all, (&Settings{Limits: c.limits}).Entries()...)
}

func appendBound[T comparable](entries []Entry, setting string, b bound[T]) []Entry {
	if b.IsSet() && len(b.values) == 0 {
		return append(entries, Entry{setting, "[]", b.Source})
	}
	return appendEntries(entries, setting, b.values...)
}
