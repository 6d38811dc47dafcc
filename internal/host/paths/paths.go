// Package paths says where sbx keeps its files and programs. It creates and changes nothing.
package paths

import (
	"fmt"
	"os"
	"path/filepath"
)

// System-wide paths.
const (
	AdminPolicy = "/etc/sbx/policy.d"
	SystemState = "/var/lib/sbx"
	SystemRun   = "/run/sbx"
	// ReloadSocket is sbxd's own, and belongs to no sandbox.
	ReloadSocket = SystemRun + "/reload"
	// BusService exists if sbxd is installed.
	BusService = "/usr/share/dbus-1/system-services/io.sbx.Manager1.service"
)

// User holds one user's paths.
type User struct {
	Home string
	// Config and State are sbx's own folders, such as ~/.config/sbx.
	Config, State string
}

// ForUser returns a user's paths. It honours XDG_CONFIG_HOME and XDG_STATE_HOME if they are absolute.
func ForUser(home string, getenv func(string) string) User {
	base := func(variable, fallback string) string {
		if dir := getenv(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, "sbx")
		}
		return filepath.Join(home, fallback, "sbx")
	}
	return User{
		Home:   filepath.Clean(home),
		Config: base("XDG_CONFIG_HOME", ".config"),
		State:  base("XDG_STATE_HOME", ".local/state"),
	}
}

// Policies returns the folder that defines the user's projects, presets and agents.
func (u User) Policies() string { return filepath.Join(u.Config, "projects") }

// Project returns the state folder of the project with this key. Secrets and records are kept elsewhere.
func (u User) Project(key string) string { return filepath.Join(u.State, "projects", key) }

// ProjectHome returns the folder that the project's sandboxes see as their home.
func (u User) ProjectHome(key string) string { return filepath.Join(u.Project(key), "home") }

// ProjectContainers returns the folder of the project's images and volumes. Its files may belong to subordinate ids.
func (u User) ProjectContainers(key string) string {
	return filepath.Join(u.Project(key), "containers")
}

// FolderContainers returns the folder that has the same for each other folder in which the project runs.
func (u User) FolderContainers(key string) string {
	return filepath.Join(u.Project(key), "folder-containers")
}

// Rootless returns the folder for the rootless backend's secrets, records and running sandboxes.
func (u User) Rootless() string { return filepath.Join(u.State, "rootless") }

// Programs lists all of sbx's programs.
var Programs = []string{
	"sbx-engine", "sbx-gateway", "sbx-init", "sbx-mount", "sbx-setup", "sbx-supervisor", "sbx-watch", "sbxctl", "sbxd",
}

// Program returns the path of one of sbx's programs. It looks next to the running program, and then in bin and
// libexec/sbx under the same prefix.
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
	return "", fmt.Errorf("cannot find %s next to %s or in libexec/sbx", name, self)
}
