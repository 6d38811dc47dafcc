package safefs

import (
	"os"

	"golang.org/x/sys/unix"
)

// Renew replaces whatever is at path, except a folder, with an empty file, and returns that for reading and appending.
// The umask decides its mode.
func Renew(path string) (file *os.File, err error) {
	err = Plain.replace(path, func(dir int, temp string) error {
		fd, err := unix.Openat(dir, temp, unix.O_RDWR|unix.O_APPEND|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o666)
		if err == nil {
			file = os.NewFile(uintptr(fd), path)
		}
		return err
	})
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
