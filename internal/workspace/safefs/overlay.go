package safefs

import "golang.org/x/sys/unix"

// Whiteout creates the entry with which overlayfs marks a deletion. That takes no privilege.
func (a *Access) Whiteout(path string) error {
	return a.inParent("create", path, func(dir int, name string) error {
		return unix.Mknodat(dir, name, unix.S_IFCHR, 0)
	})
}

// SetAttribute sets an extended attribute of a file or folder, or removes it if the value is empty.
func (a *Access) SetAttribute(path, name, value string) error {
	return a.with("setxattr", path, unix.O_PATH, unix.S_IWUSR, func(fd int) error {
		if value == "" {
			return unix.Removexattr(procPath(fd), name)
		}
		return unix.Setxattr(procPath(fd), name, []byte(value), 0)
	})
}
