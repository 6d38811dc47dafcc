// Package apparmor writes and loads the profiles that let sbx make user namespaces
// where AppArmor restricts them, and finds out what this host needs. It never changes a sysctl.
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
	// mark begins each file that sbx wrote. No other file is replaced or removed.
	mark = "# Written by `sbxctl apparmor install`"
)

//go:embed userns.profile
var template string

// Profile lets one program, and what it starts, make user namespaces.
type Profile struct {
	Name    string `json:"name"`
	Program string `json:"program"`
}

// ForInit is the profile for the sbx-init at this real path. Each install has a name of its own.
func ForInit(path string) Profile {
	if path == packagedInit {
		return Profile{Name: "sbx", Program: path}
	}
	sum := sha256.Sum256([]byte(path))
	return Profile{Name: "sbx-" + hex.EncodeToString(sum[:4]), Program: path}
}

// ForBwrap is the profile for the host's bwrap, as the install of this sbx-init writes it.
func ForBwrap(init string) Profile {
	return Profile{Name: ForInit(init).Name + "-bwrap", Program: bwrapPath}
}

// Text is the profile's file. A path that AppArmor would read as a pattern is refused.
func (p Profile) Text() (string, error) {
	if strings.ContainsAny(p.Program, `*?[]{}^"\`) || strings.ContainsFunc(p.Program, unicode.IsControl) {
		return "", fail.New(fail.Failed, "cannot attach a profile to %q: AppArmor gives a meaning to a character in that path", p.Program).
			WithHint("install sbx under a plainer PREFIX")
	}
	return strings.NewReplacer("%NAME%", p.Name, "%PROGRAM%", p.Program).Replace(template), nil
}
