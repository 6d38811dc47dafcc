package probe

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Limits that keep a search short when the policy exposes a large tree.
const (
	maxEntries = 2000      // under each folder that is searched
	maxBytes   = 256 << 10 // of each file
	wordLength = 26        // after the prefix; the length of rand.Text
)

// search lists the words with this prefix in every process's environment and
// command line, and in the places where sbx itself puts files.
func search(prefix string) string {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	files = append(files, commands...)
	for _, place := range []string{"/run", "/etc", "/tmp", "/var/tmp", "/dev/shm"} {
		files = append(files, filesUnder(place)...)
	}
	var words []string
	for _, path := range files {
		content, _ := readStart(path) // what cannot be read holds no key that the sandbox could find
		for _, rest := range bytes.Split(content, []byte(prefix))[1:] {
			if len(rest) >= wordLength && !bytes.Contains(rest[:wordLength], []byte{0}) {
				words = append(words, prefix+string(rest[:wordLength]))
			}
		}
	}
	slices.Sort(words)
	return strings.Join(slices.Compact(words), " ")
}

func filesUnder(dir string) []string {
	var files []string
	seen := 0
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		seen++
		if seen > maxEntries {
			return filepath.SkipAll
		}
		if err == nil && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

// readStart returns up to maxBytes of a file. It does not wait for a FIFO.
func readStart(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, errors.New("not a regular file"))
	}
	return io.ReadAll(io.LimitReader(file, maxBytes))
}
