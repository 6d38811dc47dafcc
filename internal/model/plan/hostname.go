package plan

import "strings"

// Hostname is the sandbox's host name: sbx-<project>, with a dash for what a host name cannot hold.
func (p *Plan) Hostname() string {
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune(letters+digits+"-_.", r) {
			return r
		}
		return '-'
	}, "sbx-"+p.Project.Name)
	return name[:min(len(name), 63)]
}
