// Package apparmor writes and loads the profiles that let sbx create user namespaces where AppArmor restricts them,
// and finds out what this host needs. It never changes a sysctl.
package apparmor

import (
	"crypto/sha256"
	_ "embed" // for the template
	"encoding/hex"
	"strings"
	"unicode"

	"sbx/internal/model/fail"
)

const (
	packagedInit = "/usr/libexec/sbx/sbx-init"
	bwrapPath    = "/usr/bin/bwrap"
	// marker begins each file that sbx wrote. No other file is replaced or removed.
	marker = "# Written by `sbxctl apparmor install`"
)

//go:embed userns.profile
var template string

// Profile lets one program, and its child processes, create user namespaces.
type Profile struct {
	Name    string `json:"name"`
	Program string `json:"program"`
}

// ForInit returns the profile for the sbx-init at this real path. Each installation gets a different profile name.
func ForInit(path string) Profile {
	if path == packagedInit {
		return Profile{Name: "sbx", Program: path}
	}
	sum := sha256.Sum256([]byte(path))
	return Profile{Name: "sbx-" + hex.EncodeToString(sum[:4]), Program: path}
}

// ForBwrap returns the profile for the host's bwrap, named after the installation that this sbx-init belongs to.
func ForBwrap(init string) Profile {
	return Profile{Name: ForInit(init).Name + "-bwrap", Program: bwrapPath}
}

// Text returns the content of the profile's file. A path that AppArmor would read as a pattern is refused.
func (p Profile) Text() (string, error) {
	if strings.ContainsAny(p.Program, `*?[]{}^"\`) || strings.ContainsFunc(p.Program, unicode.IsControl) {
		const format = "cannot attach a profile to %q: that path contains a character that is special to AppArmor"
		return "", fail.New(fail.Failed, format, p.Program).
			WithHint("install sbx under a PREFIX without such characters")
	}
	return strings.NewReplacer("%NAME%", p.Name, "%PROGRAM%", p.Program).Replace(template), nil
}
