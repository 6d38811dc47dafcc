package policies

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
)

const extension = ".hcl"

// file is a policy file. It is read at once, and parsed and decoded only on demand.
type file struct {
	path   string
	source string
	// declared and sure are what declarations finds.
	declared []declaration
	sure     bool
	nodes    func() []node
	document func() *document
}

func newFile(path, source string, unread error, role role) *file {
	f := &file{path: path, source: source}
	f.declared, f.sure = declarations(source)
	r := &report{file: path}
	f.nodes = sync.OnceValue(func() []node {
		if unread != nil {
			r.add(0, "%v", unread)
		}
		return parse(source, r)
	})
	f.document = sync.OnceValue(func() *document { return decode(f.nodes(), r, role) })
	return f
}

// policyNames lists a folder's policy files in name order, without the
// leftovers of package managers and editors. A missing folder has none.
func policyNames(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, checkAbsent(dir)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the policy: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, extension) && name[0] != '.' && name[0] != '#' {
			names = append(names, name)
		}
	}
	return names, nil
}

// checkAbsent tells a folder that is not there from one behind a dangling symlink, as to a share that is not mounted.
func checkAbsent(dir string) error {
	info, err := os.Lstat(dir)
	if parent := filepath.Dir(dir); err != nil && parent != dir {
		return checkAbsent(parent)
	}
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if _, err := os.Stat(dir); err != nil {
			return fail.New(fail.InvalidPolicy, "cannot read the policy: %s is a symlink that leads nowhere", dir).
				WithHint("restore the folder that it names, or remove the symlink")
		}
	}
	return nil
}

// readFolder reads a folder's policy files, and many of them side by side.
func readFolder(dir string, role role) ([]*file, error) {
	const share = 50
	names, err := policyNames(dir)
	if len(names) == 0 {
		return nil, err
	}
	files := make([]*file, len(names))
	folder, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot read the policy: %s: %w", dir, err)
	}
	defer func() { _ = unix.Close(folder) }()
	read := func(from int) {
		for i := from; i < min(from+share, len(names)); i++ {
			files[i] = readListed(folder, filepath.Join(dir, names[i]), role)
		}
	}
	var others sync.WaitGroup
	for from := share; from < len(names); from += share {
		others.Go(func() { read(from) })
	}
	read(0)
	others.Wait()
	return slices.DeleteFunc(files, func(f *file) bool { return f == nil }), nil
}

// readListed returns nil for a file that has been removed meanwhile. A dangling symlink is a broken file.
func readListed(folder int, path string, role role) *file {
	source, unread := readSourceAt(folder, filepath.Base(path), 0)
	if errors.Is(unread, fs.ErrNotExist) {
		if _, err := os.Readlink(path); err != nil {
			return nil
		}
	}
	return newFile(path, source, unread, role)
}

func readSource(path string, flags int) (string, error) {
	return readSourceAt(unix.AT_FDCWD, path, flags)
}

// readSourceAt reads a plain file within the limit on size. It never waits on a
// pipe, and makes four system calls, since a start reads every file of the user's.
func readSourceAt(folder int, path string, flags int) (string, error) {
	var stat unix.Stat_t
	fd, err := unix.Openat(folder, path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY|flags, 0)
	if err != nil {
		return "", fmt.Errorf("cannot read the file: %w", err)
	}
	defer func() { _ = unix.Close(fd) }()
	switch err := unix.Fstat(fd, &stat); {
	case err != nil:
		return "", fmt.Errorf("cannot read the file: %w", err)
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return "", errors.New("this is not a plain file")
	case stat.Size > maxFileSize:
		return "", errors.New("the file is larger than 1 MiB")
	}
	data := make([]byte, stat.Size)
	for done := 0; done < len(data); {
		n, err := unix.Read(fd, data[done:])
		if err != nil {
			return "", fmt.Errorf("cannot read the file: %w", err)
		} else if n == 0 {
			return "", errors.New("the file changed while it was read")
		}
		done += n
	}
	return string(data), nil
}

// defines returns what the file defines under a name, and the file's problems if it is one that does.
// Where its syntax is broken, it counts as defining what it seems to, and its own base name.
func (f *file) defines(want declaration) (found []*definition, problems []Problem) {
	doc := f.document()
	for _, def := range doc.definitions {
		if def.key() == want {
			found = append(found, def)
		}
	}
	if len(found) > 0 || slices.Contains(f.declared, want) || (len(f.declared) == 0 && f.stem() == want.name) {
		problems = doc.problems
	}
	return found, problems
}

func (f *file) stem() string {
	return strings.TrimSuffix(filepath.Base(f.path), extension)
}
