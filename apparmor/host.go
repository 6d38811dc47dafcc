package apparmor

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sbx/internal/model/fail"
)

// Host is where a machine keeps AppArmor.
type Host struct {
	// Dir holds the profiles, and Kernel is AppArmor's folder in securityfs.
	Dir, Kernel string
	// Parser is empty if apparmor_parser is not installed.
	Parser string
}

// System is this machine.
func System() Host {
	host := Host{Dir: "/etc/apparmor.d", Kernel: "/sys/kernel/security/apparmor"}
	for _, path := range []string{"/usr/sbin/apparmor_parser", "/sbin/apparmor_parser", "/usr/bin/apparmor_parser"} {
		if host.Parser == "" && exists(path) {
			host.Parser = path
		}
	}
	return host
}

// Restricted reports whether the kernel keeps user namespaces from programs without a profile, as Ubuntu's does.
func Restricted() bool {
	value, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
	return string(bytes.TrimSpace(value)) == "1"
}

// Enabled reports whether profiles can be loaded into the kernel. In most containers they cannot.
func (h Host) Enabled() bool { return exists(filepath.Join(h.Kernel, ".replace")) }

// KnowsUserns reports whether the parser reads the rule. A file that it cannot read would fail apparmor.service at each boot.
func (h Host) KnowsUserns() bool {
	sample, _ := ForInit(packagedInit).Text()
	return h.Parser != "" && h.parse(sample, "--skip-kernel-load") == nil
}

// File is where the profile is kept.
func (h Host) File(p Profile) string { return filepath.Join(h.Dir, p.Name) }

// Install writes the profile, and loads it if the kernel takes profiles.
func (h Host) Install(p Profile) error {
	content, err := p.Text()
	if err != nil {
		return err
	}
	if err := h.checkFree(p); err != nil {
		return err
	}
	action := "--skip-kernel-load"
	if h.Enabled() {
		action = "--replace"
	}
	if err := h.parse(content, action); err != nil {
		return err
	}
	return replaceFile(h.File(p), content)
}

func (h Host) checkFree(p Profile) error {
	if exists(h.File(p)) && !h.wrote(p) {
		return fail.New(fail.Failed, "cannot write %s: sbx did not write the file that is there", h.File(p)).
			WithHint("move it away, and put your own rules into %s", filepath.Join(h.Dir, "local", p.Name))
	}
	if other := h.Rival(p); other != "" {
		return fail.New(fail.Failed, "cannot attach a profile to %s: %s already attaches one there, and two cancel each other", p.Program, other).
			WithHint("keep that profile, or turn it off with `sudo aa-disable %s`", other)
	}
	return nil
}

// Remove unloads the profile and deletes its file. It reports whether there was one.
func (h Host) Remove(p Profile) (bool, error) {
	if h.State(p) == Loaded {
		// The kernel's own interface works even if the parser has been uninstalled.
		if err := os.WriteFile(filepath.Join(h.Kernel, ".remove"), []byte(p.Name), 0); err != nil {
			return false, fmt.Errorf("cannot unload the profile %s: %w", p.Name, err)
		}
	}
	if !h.wrote(p) {
		return false, nil
	}
	return true, os.Remove(h.File(p))
}

// State is how far a profile is in force.
type State string

// The states of a profile.
const (
	Absent    State = "not installed"
	Disabled  State = "disabled"
	NotLoaded State = "not loaded"
	Loaded    State = "loaded"
	// Installed is all that a user can see who may not list the kernel's profiles.
	Installed State = "installed"
)

// State looks for the profile on disk and in the kernel.
func (h Host) State(p Profile) State {
	loaded, err := os.ReadFile(filepath.Join(h.Kernel, "profiles"))
	switch {
	case strings.Contains("\n"+string(loaded), "\n"+p.Name+" ("):
		return Loaded
	case h.Disabled(p):
		return Disabled
	case !h.wrote(p):
		return Absent
	case errors.Is(err, fs.ErrPermission):
		return Installed
	}
	return NotLoaded
}

// Disabled reports whether the administrator has turned the profile off, as aa-disable does.
func (h Host) Disabled(p Profile) bool { return exists(h.DisableLink(p)) }

// DisableLink is the file that turns the profile off.
func (h Host) DisableLink(p Profile) string { return filepath.Join(h.Dir, "disable", p.Name) }

func (h Host) wrote(p Profile) bool {
	content, _ := os.ReadFile(h.File(p))
	return bytes.HasPrefix(content, []byte(mark))
}

func (h Host) parse(content, action string) error {
	parser := exec.Command(h.Parser, "--skip-cache", "--quiet", "--base", h.Dir, action)
	parser.Stdin = strings.NewReader(content)
	if out, err := parser.CombinedOutput(); err != nil {
		return fmt.Errorf("apparmor_parser refused the profile: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}

// replaceFile goes by way of a hidden name, which AppArmor skips.
func replaceFile(path, content string) error {
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path))
	defer func() { _ = os.Remove(draft) }() // gone already, unless a step failed
	if err := os.WriteFile(draft, []byte(content), 0o644); err != nil {
		return err
	}
	if err := os.Chmod(draft, 0o644); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
