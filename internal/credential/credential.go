// Package credential takes the secrets that systemd has decrypted for a unit.
// It runs as root, before the keeper or the gateway becomes the caller.
package credential

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"sbx/internal/hostns"
)

// Folder is where systemd has put a unit's credentials. It is empty for a unit without any.
type Folder string

// Own returns the folder of this process's unit.
func Own() Folder { return Folder(os.Getenv("CREDENTIALS_DIRECTORY")) }

// Read returns one credential.
func (f Folder) Read(name string) ([]byte, error) {
	if f == "" {
		return nil, errors.New("CREDENTIALS_DIRECTORY is not set")
	}
	return os.ReadFile(filepath.Join(string(f), name))
}

// Release takes the folder's mount from the host, where it would stay for as long as the unit runs.
// For each such mount, systemd reads the table of mounts once more whenever it sets up any unit's
// namespace: a hundred of them make every start 2.5 times slower. A failure costs only that time,
// so it is reported and no more. A unit that restarts gets a new mount.
func (f Folder) Release() {
	if f == "" {
		return
	}
	if err := hostns.Visit(f.unmountOnHost); err != nil {
		fmt.Fprintf(os.Stderr, "cannot unmount %s, which will slow the start of other units: %v\n", f, err)
	}
}

func (f Folder) unmountOnHost(enter func() error) error {
	if err := enter(); err != nil {
		return err
	}
	// Where systemd cannot mount, it makes a plain folder.
	if err := unix.Unmount(string(f), unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil
}
