package git

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"sbx/internal/workspace/safefs"
)

const gitTimeout = time.Minute

// Matches reports whether data, as it is or with CRLF turned into LF, is the blob with this hexadecimal name.
func Matches(object string, data []byte) bool {
	is := func(data []byte) bool {
		hash := sha1.New()
		if len(object) == 2*sha256.Size {
			hash = sha256.New()
		}
		fmt.Fprintf(hash, "blob %d\x00", len(data))
		hash.Write(data)
		return hex.EncodeToString(hash.Sum(nil)) == object
	}
	crlf := []byte("\r\n")
	return is(data) || bytes.Contains(data, crlf) && is(bytes.ReplaceAll(data, crlf, []byte("\n")))
}

// ReadBlobs returns the contents of the named blobs, and fails if they are larger than limit in all. It runs git in
// the empty private folder work, as a repository that has the given objects but no configuration or hooks.
//
// git follows symlinks and alternates in objects. A caller that shows the result to a sandbox must check them first.
func ReadBlobs(work, objects string, names []string, limit int64) ([][]byte, error) {
	if len(names) == 0 {
		return nil, nil
	}
	if slices.ContainsFunc(names, func(name string) bool { return !IsObjectName(name) }) {
		return nil, errors.New("cannot read from git: invalid object name")
	}
	if err := initBare(work, len(names[0])/2); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	git := exec.CommandContext(ctx, systemGit(), "cat-file", "--batch")
	git.Dir = work
	git.Stdin = strings.NewReader(strings.Join(names, "\n") + "\n")
	git.Env = append(isolated(work), "GIT_OBJECT_DIRECTORY="+objects)
	output, err := git.StdoutPipe()
	if err == nil {
		err = git.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run git: %w", err)
	}
	blobs, err := readBatch(bufio.NewReader(output), names, limit)
	cancel()
	_ = git.Wait() // its output has been checked
	return blobs, err
}

// isolated is the environment in which git reads no configuration but that in gitDir.
func isolated(gitDir string) []string {
	return []string{"GIT_DIR=" + gitDir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1"}
}

func initBare(dir string, hashSize int) error {
	// A forged commit graph could tell git of parents that a commit does not have.
	config := "[core]\nrepositoryformatversion = 1\nbare = true\ncommitGraph = false\n"
	if hashSize == sha256.Size {
		config += "[extensions]\nobjectformat = sha256\n"
	}
	return errors.Join(
		safefs.MkdirPrivate(dir+"/refs"),
		safefs.Plain.WriteBytes(dir+"/HEAD", []byte("ref: refs/heads/none\n")),
		safefs.Plain.WriteBytes(dir+"/config", []byte(config)),
	)
}

// systemGit does not search PATH, which may include folders in the project.
func systemGit() string {
	for _, dir := range []string{"/usr/local/bin", "/run/current-system/sw/bin"} {
		if _, err := os.Stat(dir + "/git"); err == nil {
			return dir + "/git"
		}
	}
	return "/usr/bin/git"
}

func readBatch(from *bufio.Reader, names []string, limit int64) ([][]byte, error) {
	var blobs [][]byte
	for _, name := range names {
		var size int64
		if _, err := fmt.Fscanf(from, name+" blob %d\n", &size); err != nil || size < 0 {
			return nil, fmt.Errorf("cannot read %s from git: no such blob", name)
		}
		if size > limit {
			return nil, fmt.Errorf("cannot read %s from git: too large", name)
		}
		limit -= size
		content := make([]byte, size+1) // with the line end after it
		if _, err := io.ReadFull(from, content); err != nil {
			return nil, fmt.Errorf("cannot read %s from git: %w", name, err)
		}
		blobs = append(blobs, content[:size])
	}
	return blobs, nil
}
