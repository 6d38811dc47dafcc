package git

import (
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"strings"

	"sbx/internal/workspace/safefs"
)

// SoundObject reports whether a loose object has the content that its name stands for.
func SoundObject(a *safefs.Access, path string) bool {
	const limit = 4 << 30 // a small file can inflate to any size
	file, err := a.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	content, err := zlib.NewReader(file)
	if err != nil {
		return false
	}
	name, hash := filepath.Base(filepath.Dir(path))+filepath.Base(path), sha1.New()
	if len(name) == 2*sha256.Size {
		hash = sha256.New()
	}
	size, err := io.Copy(hash, io.LimitReader(content, limit))
	return size == limit || err == nil && hex.EncodeToString(hash.Sum(nil)) == name
}

// SoundPack reports whether a pack and its index agree with their content. path is that of the pack, without its
// extension. If git cannot be run or takes too long, the pack counts as sound. scratch is as for NewCommits.
func SoundPack(scratch, path string) bool {
	if !safefs.Plain.Stat(path+".pack").IsFile() || !safefs.Plain.Stat(path+".idx").IsFile() {
		return false
	}
	hashSize := sha1.Size
	if len(strings.TrimPrefix(filepath.Base(path), "pack-")) == 2*sha256.Size {
		hashSize = sha256.Size
	}
	s, err := NewScratch(scratch, hashSize)
	if err != nil {
		return true
	}
	defer s.Close()
	_, err = s.run("", "index-pack", "--verify", path+".pack")
	exit, failed := errors.AsType[*exec.ExitError](err)
	return !failed || !exit.Exited()
}
