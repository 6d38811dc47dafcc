package mount

import (
	"os"
	"strings"
)

// OwnCgroup returns the folder of this process's cgroup. If it has none in cgroup2, that is the top of the mount.
func OwnCgroup() (dir string, found bool) {
	own, _ := os.ReadFile("/proc/self/cgroup")
	_, path, found := strings.Cut(string(own), "0::")
	return "/sys/fs/cgroup" + strings.TrimSpace(path), found
}

// Controllers lists the controllers that a cgroup, such as "/", can give to those below it.
func Controllers(cgroup string) []string {
	list, _ := os.ReadFile("/sys/fs/cgroup" + cgroup + "/cgroup.controllers")
	return strings.Fields(string(list))
}
