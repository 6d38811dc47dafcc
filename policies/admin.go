package policies

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/policies/ceiling"
)

// Admin is the administrator's policy. It is immutable once loaded.
type Admin struct {
	definitions map[definitionKey]*definition
	defaults    []defaultsBlock
	ceilings    []ceiling.Ceiling
	managed     []managedBlock
	proxy       Text
	noProxy     []Text
	digest      string
	// users and groups hold those that any block names.
	users, groups []Text
}

// LoadAdmin reads the administrator's files. A missing dir is an empty policy, but a dangling symlink is an error.
func LoadAdmin(dir string) (*Admin, error) {
	files, err := readFolder(dir, roleAdmin)
	if err != nil {
		return nil, brokenAdmin([]Problem{{plan.Origin{File: dir}, err.Error()}}, fail.From(err).Hint)
	}
	admin, problems := newAdmin(files)
	problems = append(problems, checkRootOnly(dir)...)
	for _, f := range files {
		problems = append(problems, checkRootOnly(f.path)...)
	}
	if len(problems) > 0 {
		return nil, brokenAdmin(problems, "")
	}
	return admin, nil
}

// CurrentDigest identifies the administrator's policy as it is on disk now. If the policy does not load, the result
// matches the digest of no sandbox.
func CurrentDigest() string {
	admin, err := LoadAdmin(paths.AdminPolicy)
	if err != nil {
		return "broken"
	}
	return admin.Digest()
}

func brokenAdmin(problems []Problem, remedy string) error {
	remedy = cmp.Or(remedy, "each file must be owned by root, have mode 644, and pass `sbxctl check FILE`")
	err := invalid("the administrator's policy is broken, so nothing starts", problems)
	if failure, ok := errors.AsType[*fail.Error](err); ok {
		failure.Hint = "an administrator must fix this: " + remedy
	}
	return err
}

func newAdmin(files []*file) (*Admin, []Problem) {
	admin := &Admin{definitions: map[definitionKey]*definition{}}
	var problems []Problem
	var definitions []*definition
	sum := sha256.New()
	for _, f := range files {
		problems = append(problems, f.problems...)
		definitions = append(definitions, f.definitions...)
		admin.defaults = append(admin.defaults, f.defaults...)
		admin.ceilings = append(admin.ceilings, f.ceilings...)
		admin.managed = append(admin.managed, f.managed...)
		admin.noProxy = append(admin.noProxy, f.noProxy...)
		admin.users = append(admin.users, f.named("users")...)
		admin.groups = append(admin.groups, f.named("groups")...)
		override(&admin.proxy, f.proxy)
		_, _ = fmt.Fprintf(sum, "%d\n%s", len(f.source), f.source)
	}
	for _, def := range definitions {
		admin.definitions[def.key()] = def
	}
	if len(files) > 0 {
		admin.digest = "sha256:" + hex.EncodeToString(sum.Sum(nil))
	}
	return admin, slices.Concat(problems, duplicates(definitions), managedTwice(admin.managed))
}

// Digest identifies the content of the administrator's files. It is empty if there are none.
func (a *Admin) Digest() string { return a.digest }

// checkRootOnly refuses a path that anyone but root could write, replace or remove.
// A missing path passes if only root could create it.
func checkRootOnly(path string) []Problem {
	resolved, rest := ceiling.ResolveRootOwned(path)
	var stat unix.Stat_t
	if unix.Lstat(resolved, &stat) == nil && (rest != "" || stat.Uid != 0 || stat.Mode&0o022 != 0) {
		return []Problem{{plan.Origin{File: path}, resolved + " is writable by someone other than root"}}
	}
	return nil
}
