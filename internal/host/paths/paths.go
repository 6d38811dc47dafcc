// Package paths says where sbx keeps things. It touches none of them.
package paths

import (
	"fmt"
	"os"
	"path/filepath"
)

// The system's places.
const (
	AdminPolicy = "/etc/sbx/policy.d"
	SystemState = "/var/lib/sbx"
	SystemRun   = "/run/sbx"
	// BusService exists where sbxd is installed.
	BusService = "/usr/share/dbus-1/system-services/io.sbx.Manager1.service"
)

// User is one user's places.
type User struct {
	Home string
	// Config and State are sbx's own folders, such as ~/.config/sbx.
	Config, State string
}

// ForUser follows XDG_CONFIG_HOME and XDG_STATE_HOME where they are absolute.
func ForUser(home string, getenv func(string) string) User {
	base := func(variable, fallback string) string {
		if dir := getenv(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, "sbx")
		}
		return filepath.Join(home, fallback, "sbx")
	}
	return User{Home: filepath.Clean(home), Config: base("XDG_CONFIG_HOME", ".config"), State: base("XDG_STATE_HOME", ".local/state")}
}

// Policies holds the user's projects, presets and agents.
func (u User) Policies() string { return filepath.Join(u.Config, "projects") }

// Project holds all that is kept for the project with this key, but for secrets and records.
func (u User) Project(key string) string { return filepath.Join(u.State, "projects", key) }

// ProjectHome is the project's own home.
func (u User) ProjectHome(key string) string { return filepath.Join(u.Project(key), "home") }

// Rootless holds the rootless backend's secrets, records and running sandboxes.
func (u User) Rootless() string { return filepath.Join(u.State, "rootless") }

// Program finds one of sbx's programs: beside the running one, or where an
// install under the same prefix puts it.
func Program(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find %s: %w", name, err)
	}
	for _, dir := range []string{".", "../libexec/sbx", "../../bin"} {
		path := filepath.Join(filepath.Dir(self), dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot find %s, which belongs in libexec/sbx, from %s", name, self)
}
