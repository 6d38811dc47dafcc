package probe

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Bounds that keep a search short where the policy shows a large tree.
const (
	mostEntries = 2000 // under each place
	mostBytes   = 256 << 10
	wordLength  = 26 // after the prefix, as rand.Text gives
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
	var content bytes.Buffer
	for _, path := range files {
		readSome(path, &content)
		for _, rest := range bytes.Split(content.Bytes(), []byte(prefix))[1:] {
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
		if seen++; seen > mostEntries {
			return filepath.SkipAll
		}
		if err == nil && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func readSome(path string, into *bytes.Buffer) {
	into.Reset()
	if file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
		_, _ = into.ReadFrom(io.LimitReader(file, mostBytes))
		file.Close()
	}
}
