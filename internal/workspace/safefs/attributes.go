package safefs

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	aclAttribute     = "system.posix_acl_access"
	maxAttributeSize = 64 << 10
)

// contentAttributes vouch for a file's content, so they must not pass to other content.
var contentAttributes = []string{"security.capability", "security.ima", "security.evm"}

// inherit gives a new file the group, ACL and extended attributes of the file at path, as far as the user may set them.
// It fails only if the disk does.
func (a *Access) inherit(file *os.File, path string) error {
	to := int(file.Fd())
	err := a.with("write", path, unix.O_PATH, unix.S_IRUSR, func(from int) error {
		var st unix.Stat_t
		if err := unix.Fstat(from, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
			return err
		}
		_ = unix.Fchown(to, -1, int(st.Gid))    // the user may not be in the group
		_ = unix.Fremovexattr(to, aclAttribute) // the folder's default ACL may have given it one
		return copyAttributes(procPath(from), to)
	})
	if diskFailed(err) {
		return err
	}
	return nil
}

func copyAttributes(from string, to int) error {
	if size, err := unix.Listxattr(from, nil); err != nil || size == 0 {
		return err
	}
	buffer := make([]byte, maxAttributeSize)
	size, err := unix.Listxattr(from, buffer)
	if err != nil {
		return err
	}
	names := strings.FieldsFunc(string(buffer[:size]), func(r rune) bool { return r == 0 })
	// user.* comes first, because the ACL can take away the permission to set it.
	slices.Sort(names)
	for _, name := range slices.Backward(names) {
		if slices.Contains(contentAttributes, name) {
			continue
		}
		size, err := unix.Getxattr(from, name, buffer)
		if err == unix.EACCES {
			return err // Force then tries again
		}
		if err == nil {
			err = unix.Fsetxattr(to, name, buffer[:size], 0)
		}
		if diskFailed(err) {
			return err
		}
	}
	return nil
}
