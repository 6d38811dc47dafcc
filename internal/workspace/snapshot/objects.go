package snapshot

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"sbx/internal/workspace/safefs"
)

const (
	compressed = ".zst"
	// blockSize is the size up to which compression would save no space.
	blockSize = 4 << 10
	// bufferSize is the size up to which a file is read into memory, so that a known one is not written again.
	bufferSize = 1 << 20
)

var (
	errDamaged     = errors.New("the stored version is damaged")
	errNotRecorded = errors.New("its content was not recorded")

	buffers  = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	encoders = sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(bufferSize), zstd.WithEncoderCRC(false)) // the options are valid
		return encoder
	}}
	decoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) // the options are valid
		return decoder
	}}
)

// sourceError is a failure to read the project's file, as opposed to one of the store.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// source marks the errors of a project's file.
type source struct{ io.Reader }

func (s source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = sourceError{err}
	}
	return n, err
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (s *Store) objectPath(object string) string {
	return s.dir + "/objects/" + object[:1] + "/" + object
}

// locate returns the file that holds an object, or "". An empty file is what a power cut leaves, and does not count.
func (s *Store) locate(object string) (path string, size int64) {
	for _, suffix := range []string{"", compressed} {
		var st unix.Stat_t
		path = s.objectPath(object) + suffix
		if unix.Lstat(path, &st) == nil && (st.Size > 0 || object == hashOf(nil)) {
			return path, st.Blocks * 512
		}
	}
	return "", 0
}

// Has reports whether the store has a version's content.
func (s *Store) Has(f File) bool {
	if f.Object == "" {
		return false
	}
	path, _ := s.locate(f.Object)
	return path != ""
}

// Check is like Has, but reads the object. It removes a damaged one, so that the content can be stored again.
func (s *Store) Check(f File) bool {
	err := s.Stream(f, func(content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
	if errors.Is(err, errDamaged) {
		path, _ := s.locate(f.Object)
		_ = unix.Unlink(path) // then the next check fails too
	}
	return err == nil
}

// put stores data, and returns its hash.
func (s *Store) put(data []byte) (string, error) {
	object := hashOf(data)
	if s.Has(File{Object: object}) {
		return object, nil
	}
	suffix := ""
	if len(data) > blockSize {
		encoder := encoders.Get().(*zstd.Encoder)
		data, suffix = encoder.EncodeAll(data, nil), compressed
		encoders.Put(encoder)
	}
	return object, s.install(object[:1], func(temp *os.File) (string, error) {
		_, err := temp.Write(data)
		return object + suffix, err
	})
}

// putFile stores the first size bytes of a file, or as many as it has.
func (s *Store) putFile(file *os.File, size int64) (object string, stored int64, err error) {
	from := source{io.LimitReader(file, size)}
	if size <= bufferSize {
		buffer := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(buffer)
		buffer.Reset()
		if stored, err = buffer.ReadFrom(from); err == nil {
			object, err = s.put(buffer.Bytes())
		}
		return object, stored, err
	}
	err = s.install("0", func(temp *os.File) (name string, err error) {
		sum := sha256.New()
		if s.clone(temp, file, size) {
			stored, err = io.Copy(sum, temp)
		} else {
			name = compressed
			stored, err = compress(temp, io.TeeReader(from, sum))
		}
		object = hex.EncodeToString(sum.Sum(nil))
		if s.Has(File{Object: object}) {
			return "", err // the object may be on the disk already, while this copy is not
		}
		return object + name, err
	})
	return object, stored, err
}

// clone makes a reflink, which shares the blocks of the project's file until either side is written.
func (s *Store) clone(temp, file *os.File, size int64) bool {
	if s.cannotClone.Load() || unix.IoctlFileClone(int(temp.Fd()), int(file.Fd())) != nil {
		s.cannotClone.Store(true)
		return false
	}
	if info, err := temp.Stat(); err == nil && info.Size() > size {
		_ = temp.Truncate(size) // the file has grown; if this fails, more of it is recorded
	}
	return true
}

func compress(to io.Writer, from io.Reader) (int64, error) {
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	encoder.Reset(to)
	size, err := io.Copy(encoder, from)
	if err != nil {
		return size, err
	}
	return size, encoder.Close()
}

// install has fill write a temporary file in one of the folders of objects, and gives it the name that fill returns.
// Without a name, the file is dropped.
func (s *Store) install(folder string, fill func(temp *os.File) (name string, err error)) error {
	path := s.dir + "/objects/" + folder + "/new-" + rand.Text()
	var fd int
	err := inFolderOf(path, func() (err error) {
		fd, err = unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	temp := os.NewFile(uintptr(fd), path)
	name, err := fill(temp)
	size, _ := temp.Seek(0, io.SeekCurrent) // only for the estimate of growth
	if closeErr := temp.Close(); err == nil {
		err = closeErr
	}
	if err == nil && name != "" {
		s.added.Add(max(size, blockSize))
		err = inFolderOf(s.objectPath(name), func() error { return unix.Rename(path, s.objectPath(name)) })
	}
	if err != nil || name == "" {
		_ = unix.Unlink(path) // otherwise the next sweep removes it
	}
	return err
}

// inFolderOf runs create, and makes the folder of path if that is missing.
func inFolderOf(path string, create func() error) error {
	err := create()
	if err == unix.ENOENT {
		if err := safefs.MkdirPrivate(filepath.Dir(path)); err != nil {
			return err
		}
		err = create()
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: filepath.Dir(path), Err: err}
	}
	return nil
}

// checked reads an object. If it is damaged, the read fails instead of ending.
type checked struct {
	from   io.Reader
	object string
	sum    hash.Hash
}

func (c checked) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	c.sum.Write(p[:n])
	if err != nil && (err != io.EOF || hex.EncodeToString(c.sum.Sum(nil)) != c.object) {
		err = errDamaged
	}
	return n, err
}

// Stream lets use read a version's content.
func (s *Store) Stream(f File, use func(content io.Reader) error) error {
	if f.Object == "" {
		return errNotRecorded
	}
	path, _ := s.locate(f.Object)
	if path == "" {
		return errors.New("the stored version is missing")
	}
	file, err := safefs.Plain.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	content := checked{from: file, object: f.Object, sum: sha256.New()}
	if filepath.Ext(path) == compressed {
		decoder := decoders.Get().(*zstd.Decoder)
		defer decoders.Put(decoder)
		if err := decoder.Reset(file); err != nil {
			return err
		}
		content.from = decoder
	}
	return use(content)
}

// Read returns a version's content. The zero File has none.
func (s *Store) Read(f File) (data []byte, err error) {
	if f == (File{}) {
		return nil, nil
	}
	err = s.Stream(f, func(content io.Reader) error {
		data, err = io.ReadAll(content)
		return err
	})
	return data, err
}
