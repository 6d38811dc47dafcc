package policies

import "slices"

// overlay merges a later layer into s. Lists are appended, and single values are replaced.
func (s *Settings) overlay(later Settings) {
	s.Use = append(s.Use, later.Use...)
	laterLists := later.textLists()
	for i, list := range s.textLists() {
		*list.values = append(*list.values, *laterLists[i].values...)
	}
	s.Network.Publish = append(s.Network.Publish, later.Network.Publish...)
	s.Network.HostPorts = append(s.Network.HostPorts, later.Network.HostPorts...)
	s.Network.HTTP = append(s.Network.HTTP, later.Network.HTTP...)
	s.Network.Git = append(s.Network.Git, later.Network.Git...)
	s.Env.Set = append(s.Env.Set, later.Env.Set...)
	s.Secrets = append(s.Secrets, later.Secrets...)
	if later.Containers.Value && !s.Nested.Value {
		s.Nested = required(s.Nested) // containers replace a nested = false that was written for any project
	}
	override(&s.Nested, later.Nested)
	override(&s.Containers, later.Containers)
	override(&s.Snapshot, later.Snapshot)
	override(&s.AgentNote, later.AgentNote)
	override(&s.Network.Mode, later.Network.Mode)
	override(&s.Network.Pool, later.Network.Pool)
	override(&s.Limits.Memory, later.Limits.Memory)
	override(&s.Limits.CPUs, later.Limits.CPUs)
	override(&s.Limits.Tasks, later.Limits.Tasks)
	override(&s.Limits.Runtime, later.Limits.Runtime)
}

func override[T any](value *Value[T], later Value[T]) {
	if later.IsSet() {
		*value = later
	}
}

type textList struct {
	setting string
	values  *[]Text
}

func (s *Settings) textLists() []textList {
	f := &s.Filesystem
	n := &s.Network
	return []textList{
		{"filesystem.read", &f.Read}, {"filesystem.write", &f.Write}, {"filesystem.copy", &f.Copy},
		{"filesystem.hide", &f.Hide}, {"filesystem.reveal", &f.Reveal},
		{"filesystem.protect", &f.Protect}, {"filesystem.unprotect", &f.Unprotect},
		{"network.allow", &n.Allow}, {"network.deny", &n.Deny}, {"network.quiet", &n.Quiet},
		{"network.host_sockets", &n.HostSockets}, {"env.pass", &s.Env.Pass},
	}
}

// deduplicate keeps the last of each value, variable and secret, so that its source is the latest layer that sets it.
func (s *Settings) deduplicate() {
	s.Use = lastOfEach(s.Use, valueOf)
	for _, list := range s.textLists() {
		*list.values = lastOfEach(*list.values, valueOf)
	}
	s.Network.Publish = lastOfEach(s.Network.Publish, valueOf)
	s.Network.HostPorts = lastOfEach(s.Network.HostPorts, valueOf)
	s.Network.HTTP = lastOfEach(s.Network.HTTP, HTTP.describe)
	s.Network.Git = effectiveGit(s.Network.Git)
	s.Env.Set = lastOfEach(s.Env.Set, func(v Variable) string { return v.Name })
	s.Secrets = lastOfEach(s.Secrets, func(s Secret) string { return s.Name })
}

func valueOf[T any](v Value[T]) T { return v.Value }

// lastOfEach keeps the last item with each key. It never returns nil, so that an empty list is [] in JSON.
func lastOfEach[T any, K comparable](list []T, key func(T) K) []T {
	kept := make([]T, 0, len(list))
	seen := map[K]bool{}
	for _, item := range slices.Backward(list) {
		if k := key(item); !seen[k] {
			seen[k] = true
			kept = append(kept, item)
		}
	}
	slices.Reverse(kept)
	return kept
}
