package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"sbx/internal/host/atomicfile"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
)

// MaxSecretSize bounds one secret's value.
const MaxSecretSize = plan.MaxSecretSize

// SecretsBudget limits the space that all of a user's secrets take, as they are stored.
const SecretsBudget = 16 << 20

// secretsDir has the format's version in its path. A file holds one value, in the backend's own form.
func (s Store) secretsDir(uid uint32, key string) string {
	return filepath.Join(s.State, "secrets", "v1", number(uid), key)
}

func checkKey(key string) error {
	if !plan.ValidKey(key) {
		return fail.New(fail.InvalidPolicy, "%.40q is not a project's key", key)
	}
	return nil
}

func checkName(key, name string) error {
	if !plan.ValidName(name) {
		return fail.New(fail.InvalidPolicy, "%.40q is not a secret's name", name).
			WithHint("name it as a variable: letters, digits and _, such as ANTHROPIC_API_KEY")
	}
	return checkKey(key)
}

// CheckSecret says whether a value can be stored under the name.
func CheckSecret(key, name string, value []byte) error {
	switch {
	case len(value) == 0:
		return fail.New(fail.Failed, "the value is empty").WithHint("to remove a secret, use `sbxctl secret rm`")
	case len(value) > MaxSecretSize:
		return fail.New(fail.Failed, "the value is over the limit of %d KiB", MaxSecretSize>>10).
			WithHint("show a large file with `read` in the policy")
	}
	return checkName(key, name)
}

// SetSecret stores a value that CheckSecret passed, as the backend has encoded it.
func (s Store) SetSecret(uid uint32, key, name string, stored []byte) error {
	if err := checkName(key, name); err != nil {
		return err
	}
	dir := s.secretsDir(uid, key)
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return fmt.Errorf("cannot store the secret: %w", err)
	}
	defer s.lockSecrets(uid, key)()
	if err := s.checkRoom(uid, key, name, len(stored)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot store the secret: %w", err)
	}
	path := filepath.Join(dir, name)
	if err := atomicfile.Write(path, stored, atomicfile.Options{Perm: 0o600, Durable: true}); err != nil {
		return fail.New(fail.Failed, "cannot write %s: %v", path, err).
			WithHint("any earlier value is unchanged; fix the cause and set it again")
	}
	auditSecret(uid, key, name, "set")
	return nil
}

// checkRoom refuses a value that does not fit. One that takes no more space than the value it replaces always fits.
func (s Store) checkRoom(uid uint32, key, name string, size int) error {
	const hint = "remove some with `sbxctl secret rm` or `sbxctl forget`"
	others, _ := s.secretNames(uid, key)
	if len(others) >= plan.MaxSecrets && !slices.Contains(others, name) {
		return fail.New(fail.Failed, "the limit is %d secrets in each project", plan.MaxSecrets).WithHint(hint)
	}
	dir := s.secretsDir(uid, key)
	growth := Space(int64(size))
	if old, err := os.Stat(filepath.Join(dir, name)); err == nil {
		growth -= Space(old.Size())
	} else if len(others) == 0 {
		growth += blockSize // for the project's folder
	}
	var used int64
	EachFile(filepath.Dir(dir), func(_ string, info fs.FileInfo) { used += Space(info.Size()) })
	if growth > 0 && used+growth > SecretsBudget {
		const format = "your secrets would take more than %d MiB, which is the limit"
		return fail.New(fail.Failed, format, SecretsBudget>>20).WithHint(hint)
	}
	return nil
}

// lockSecrets keeps other writers away from the user's secrets until unlock, and removes what interrupted writes
// left among the project's. Only the backend can open the folder that is locked.
func (s Store) lockSecrets(uid uint32, key string) (unlock func()) {
	dir := s.secretsDir(uid, key)
	folder, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return func() {}
	}
	_ = unix.Flock(int(folder.Fd()), unix.LOCK_EX)
	entries, _ := names(dir)
	for _, entry := range entries {
		if isTemp(entry) {
			_ = os.Remove(filepath.Join(dir, entry))
		}
	}
	return func() { folder.Close() }
}

// RemoveSecret removes a value.
func (s Store) RemoveSecret(uid uint32, key, name string) error {
	if err := checkName(key, name); err != nil {
		return err
	}
	defer s.lockSecrets(uid, key)()
	err := os.Remove(filepath.Join(s.secretsDir(uid, key), name))
	if errors.Is(err, os.ErrNotExist) {
		return fail.New(fail.NotFound, "there is no secret %s", name)
	} else if err != nil {
		return err
	}
	_ = os.Remove(s.secretsDir(uid, key)) // this succeeds only if the folder is empty now
	auditSecret(uid, key, name, "removed")
	return nil
}

// Secrets lists the names that are stored for the key, and the default ones.
func (s Store) Secrets(uid uint32, key string) (own, defaults []string, err error) {
	if err := checkKey(key); err != nil {
		return nil, nil, err
	}
	if own, err = s.secretNames(uid, key); err == nil {
		defaults, err = s.secretNames(uid, plan.DefaultKey)
	}
	return own, defaults, err
}

// AllSecrets lists everything that is stored for a user.
func (s Store) AllSecrets(uid uint32) (all []record.StoredSecret, err error) {
	keys, err := names(s.secretsDir(uid, ""))
	for _, key := range slices.DeleteFunc(keys, func(key string) bool { return key == plan.ManagedKey }) {
		stored, err := s.secretNames(uid, key)
		if err != nil {
			return nil, err
		}
		for _, name := range stored {
			all = append(all, record.StoredSecret{Key: key, Name: name})
		}
	}
	return all, err
}

func (s Store) secretNames(uid uint32, key string) ([]string, error) {
	files, err := names(s.secretsDir(uid, key))
	return slices.DeleteFunc(files, func(name string) bool { return !plan.ValidName(name) }), err
}

// Secret returns the project's stored value, or else the default one, with the key that it is stored under.
func (s Store) Secret(uid uint32, project plan.Project, name string) (stored []byte, key string, err error) {
	for _, key := range []string{project.Key, plan.DefaultKey} {
		stored, err := os.ReadFile(filepath.Join(s.secretsDir(uid, key), name))
		if !errors.Is(err, os.ErrNotExist) {
			return stored, key, err
		}
	}
	return nil, "", fail.New(fail.InvalidPolicy, "the secret %s has no value", name).
		WithHint("run `%s`, or `%s` for all your projects",
			SetCommand(project, project.Key, name), SetCommand(project, plan.DefaultKey, name))
}

// SetCommand is what the user types to set a secret again.
func SetCommand(project plan.Project, key, name string) string {
	whose := project.Name
	switch {
	case key == plan.DefaultKey:
		whose = "--default"
	case key != project.Name:
		whose = text.Shell(project.Dir)
	}
	return "sbxctl secret set " + whose + " " + name
}
