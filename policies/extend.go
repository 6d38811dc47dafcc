package policies

import (
	"path/filepath"
	"slices"
	"strconv"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// GrantOrigin is the origin of what a running sandbox has been granted.
const GrantOrigin = "sbxctl allow"

// Grant is what can be added to a running sandbox, as the user typed it.
type Grant struct {
	// Allow holds names, addresses and ranges.
	Allow     []string `json:"allow,omitempty"`
	Read      []string `json:"read,omitempty"`
	Write     []string `json:"write,omitempty"`
	Reveal    []string `json:"reveal,omitempty"`
	Publish   []string `json:"publish,omitempty"`
	HostPorts []uint16 `json:"host_ports,omitempty"`
	Use       []string `json:"use,omitempty"`
}

// IsEmpty reports whether the grant names nothing.
func (g Grant) IsEmpty() bool {
	return len(g.Allow)+len(g.Read)+len(g.Write)+len(g.Reveal)+len(g.Publish)+len(g.HostPorts)+len(g.Use) == 0
}

// With returns both grants together.
func (g Grant) With(more Grant) Grant {
	return Grant{
		Allow: union(g.Allow, more.Allow), Read: union(g.Read, more.Read), Write: union(g.Write, more.Write),
		Reveal: union(g.Reveal, more.Reveal), Publish: union(g.Publish, more.Publish),
		HostPorts: union(g.HostPorts, more.HostPorts), Use: union(g.Use, more.Use),
	}
}

// Without returns what only g has.
func (g Grant) Without(less Grant) Grant {
	return Grant{
		Allow: except(g.Allow, less.Allow), Read: except(g.Read, less.Read), Write: except(g.Write, less.Write),
		Reveal: except(g.Reveal, less.Reveal), Publish: except(g.Publish, less.Publish),
		HostPorts: except(g.HostPorts, less.HostPorts), Use: except(g.Use, less.Use),
	}
}

func except[T comparable](a, b []T) []T {
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return slices.Contains(b, item) })
}

func union[T comparable](a, b []T) []T {
	return lastOfEach(slices.Concat(a, b), func(item T) T { return item })
}

// Extend returns a policy with a grant added, and with the ceilings applied as they are now. It does not read the
// project's block or the repository's file again. The grant counts as a flag if it is only for this run.
func (c *Catalog) Extend(base *Policy, grant Grant, once bool) (*Policy, error) {
	m, err := c.newMerger(base.Project)
	if err != nil {
		return nil, err
	}
	source := Source{Origin: plan.Origin{File: GrantOrigin}, Layer: LayerProject}
	if once {
		source.Layer = LayerFlag
	}
	m.policy.Agent = base.Agent
	m.policy.Agents = slices.Clone(base.Agents)
	m.policy.Untrusted = base.Untrusted
	m.policy.overlay(base.Settings)
	var uses []Text
	for _, name := range grant.Use {
		uses = append(uses, setting.New(name, source))
	}
	m.useAll(uses, nil)
	m.policy.overlay(base.abovePresets())
	m.policy.Use = append(m.policy.Use, uses...)
	m.addGranted(grant, source)
	extended, err := m.finish()
	if err == nil {
		extended.LeftOut = lastOfEach(slices.Concat(base.LeftOut, extended.LeftOut), Excess.String)
	}
	return extended, err
}

// abovePresets returns the settings that a granted preset must not replace. That includes every secret, so that it
// cannot send a value anywhere but where the policy already says.
func (s *Settings) abovePresets() Settings {
	above := Settings{Nested: required(s.Nested), Snapshot: required(s.Snapshot), Secrets: s.Secrets}
	above.Containers = required(s.Containers)
	above.Network.Mode = required(s.Network.Mode)
	above.Network.Pool = required(s.Network.Pool)
	above.Limits = Limits{
		Memory: required(s.Limits.Memory), CPUs: required(s.Limits.CPUs),
		Tasks: required(s.Limits.Tasks), Runtime: required(s.Limits.Runtime),
	}
	above.Env.Set = slices.DeleteFunc(slices.Clone(s.Env.Set), func(v Variable) bool { return v.Layer.Optional() })
	return above
}

func required[T any](v Value[T]) Value[T] {
	if v.Layer.Optional() {
		return Value[T]{}
	}
	return v
}

// addGranted adds all of a grant but its presets.
func (m *merger) addGranted(grant Grant, source Source) {
	var s Settings
	s.Filesystem.Read = withSource(source, flagValues(m, GrantOrigin, grant.Read, m.argumentPath))
	s.Filesystem.Write = withSource(source, flagValues(m, GrantOrigin, grant.Write, m.argumentPath))
	s.Filesystem.Reveal = withSource(source, flagValues(m, GrantOrigin, grant.Reveal, parsePattern))
	s.Network.Allow = withSource(source, flagValues(m, GrantOrigin, grant.Allow, ParseHost))
	s.Network.HostPorts = withSource(source, flagValues(m, GrantOrigin, grant.HostPorts, checkPort))
	s.Network.Publish = withSource(source, flagValues(m, GrantOrigin, grant.Publish, plan.ParsePortMap))
	m.add(s)
}

func withSource[T any](source Source, values []Value[T]) []Value[T] {
	for i := range values {
		values[i].Source = source
	}
	return values
}

func (m *merger) argumentPath(arg string) (string, error) {
	if arg == "" {
		return parsePath(arg)
	}
	return parsePath(filepath.Clean(m.catalog.ArgumentPath(arg)))
}

func checkPort(port uint16) (uint16, error) { return parsePort(strconv.Itoa(int(port))) }
