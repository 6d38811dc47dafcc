package policies

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// Extension ends the name of every policy file.
const Extension = ".hcl"

// file is a policy file that has been read, parsed and decoded.
type file struct {
	path   string
	source string
	nodes  []node
	*document
}

// newFile decodes a file. If it could not be read, readErr becomes its only problem.
func newFile(path, source string, readErr error, role role) *file {
	r := &report{file: path}
	if readErr != nil {
		r.add(0, "%v", readErr)
	}
	nodes := parse(source, r)
	return &file{path, source, nodes, decode(nodes, r, role)}
}

func readFile(path string, role role) *file {
	if role == roleRepo {
		source, err := readRepoSource(path)
		return newFile(path, source, err, role)
	}
	source, err := readSource(path, 0)
	return newFile(path, source, err, role)
}

// readFolder reads a folder's policy files in name order. It skips the temporary files and backups of editors and
// package managers. A missing folder has no files.
func readFolder(dir string, role role) ([]*file, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, checkNotDangling(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the policy: %w", err)
	}
	var files []*file
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, Extension) || name[0] == '.' || name[0] == '#' {
			continue
		}
		path := filepath.Join(dir, name)
		source, err := readSource(path, 0)
		// A file that was removed after the listing is skipped, but a dangling symlink is a broken file.
		if errors.Is(err, fs.ErrNotExist) && !isSymlink(path) {
			continue
		}
		files = append(files, newFile(path, source, err, role))
	}
	return files, nil
}

// checkNotDangling fails if a missing folder is behind a dangling symlink, such as one to a share that is not mounted.
func checkNotDangling(dir string) error {
	_, err := os.Lstat(dir)
	if parent := filepath.Dir(dir); err != nil && parent != dir {
		return checkNotDangling(parent)
	}
	if _, err := os.Stat(dir); err != nil && isSymlink(dir) {
		return fail.New(fail.InvalidPolicy, "cannot read the policy: %s is a symlink whose target is missing", dir).
			WithHint("restore the target, or remove the symlink")
	}
	return nil
}

func isSymlink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// ReadSource returns the text of a policy file.
func ReadSource(path string) (string, error) {
	source, err := readSource(path, 0)
	if err != nil {
		return "", invalidPolicy(Problem{plan.Origin{File: path}, err.Error()})
	}
	return source, nil
}

// readSource reads a regular file of at most maxFileSize bytes. It does not block on a FIFO.
// Its errors leave out the path, because they are reported as problems of that file.
func readSource(path string, flags int) (string, error) {
	//nolint:forbidigo // sbxd links this package, so it does without safefs; see readRepoSource
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|flags, 0)
	if err != nil {
		return "", readError(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", readError(err)
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("this is not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	switch {
	case err != nil:
		return "", readError(err)
	case len(data) > maxFileSize:
		return "", errTooLarge
	case int64(len(data)) < info.Size():
		return "", errors.New("the file changed while it was being read")
	}
	return string(data), nil
}

func readError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read the file: %w", err)
}

// lookup returns the file's definitions of a name, and the file's problems if they may affect that name.
func (f *file) lookup(want definitionKey) (found []*definition, problems []Problem) {
	for _, def := range f.definitions {
		if def.key() == want {
			found = append(found, def)
		}
	}
	if len(f.problems) > 0 && (len(found) > 0 || f.seemsToDefine(want)) {
		problems = f.problems
	}
	return found, problems
}

// blockHeader matches the first line of a project, preset or agent block.
var blockHeader = regexp.MustCompile(`(?m)(?:^\x{feff}?|\*/)[ \t]*(project|preset|agent)[ \t"]*([\w.-]*)`)

// seemsToDefine guesses whether a broken file was meant to define a name, so that a broken agent stops the start
// instead of falling back to the built-in one. HCL's parser cannot tell: after an unclosed quote, it loses the rest
// of the file. A file with no block header at all is taken to define its own base name.
func (f *file) seemsToDefine(want definitionKey) bool {
	headers := blockHeader.FindAllStringSubmatch(f.source, -1)
	for _, header := range headers {
		if want == (definitionKey{project: header[1] == blockProject, name: header[2]}) {
			return true
		}
	}
	return len(headers) == 0 && filepath.Base(f.path) == want.name+Extension
}
