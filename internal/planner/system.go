package planner

import (
	"slices"

	"sbx/internal/model/plan"
	"sbx/policies"
)

// systemPaths is what every sandbox sees of the system, where it exists.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt",
	"/sys/devices/system/cpu", "/var/lib/dpkg",
	"/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust",
}

// etcNames is the part of /etc that programs need, and that holds no secret. A final * matches any ending.
// It lacks profile, which would make each login shell drop the user's PATH.
var etcNames = []string{
	"alternatives", "ld.so.cache", "localtime", "timezone", "os-release", "debian_version",
	"services", "protocols", "mime.types", "manpath.config", "groff", "bash.bashrc", "inputrc", "terminfo", "vim",
	"java-*", "maven", "php", "R", "texmf", "fonts", "chromium", "chromium.d", "crypto-policies",
}

func (b *builder) showSystem() error {
	list := slices.Clone(systemPaths)
	for _, e := range b.host.find("/etc").list() {
		if slices.ContainsFunc(etcNames, func(pattern string) bool { return policies.MatchesName(pattern, e.Name()) }) {
			list = append(list, "/etc/"+e.Name())
		}
	}
	slices.Sort(list[len(systemPaths):])
	origin := plan.Origin{File: fromSystem}
	b.route(found{real: "/run", links: []link{{at: "/var/run", text: "/run"}}}, origin)
	for _, path := range list {
		switch f := b.host.find(path); {
		case !f.exists || f.mode&0o004 == 0 || b.policy.CheckPath(f.real, false, origin) != nil:
		case b.visible(f.real):
			b.route(f, origin)
		default:
			b.show(plan.Read, f, origin)
		}
	}
	return nil
}
