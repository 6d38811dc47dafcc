package learn

import "sbx/policies"

// Consult fills in Projects, Presets and Check from the user's policy.
func (r *Run) Consult(catalog *policies.Catalog, project policies.Project) {
	for _, other := range catalog.Projects() {
		r.Projects = append(r.Projects, other.Dir)
	}
	for _, preset := range catalog.Presets(project) {
		if modest(preset.Settings) {
			r.Presets = append(r.Presets, Preset{preset.Name, policies.Values(preset.Network.Allow), policies.Values(preset.Filesystem.Read)})
		}
	}
	r.Check = func(l Lines) error {
		// A ceiling binds both a name and where it leads.
		_, err := catalog.Merge(project, policies.Run{Read: allReal(l.Read...), Write: allReal(l.Write...), Allow: l.Allow, HostPorts: l.HostPorts})
		return err
	}
}

// modest reports whether a preset can stand in for hosts and paths without bringing a key, a socket or a write.
func modest(s policies.Settings) bool {
	n := s.Network
	return len(s.Secrets)+len(s.Filesystem.Write)+len(n.HostSockets)+len(n.HostPorts)+len(n.Publish) == 0 && !s.Nested.Value && !n.Mode.IsSet()
}
