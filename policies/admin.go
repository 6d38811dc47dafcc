package policies

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// Admin is the administrator's policy. It does not change once it is loaded.
type Admin struct {
	definitions map[declaration]*definition
	defaults    []Settings
	ceilings    []ceiling
	proxy       Text
	noProxy     []Text
	digest      string
}

// LoadAdmin reads the administrator's files. A missing dir is an empty policy, but a dangling symlink is a broken one.
func LoadAdmin(dir string) (*Admin, error) {
	files, err := readFolder(dir, roleAdmin)
	if err != nil {
		return nil, brokenAdmin([]Problem{{plan.Origin{File: dir}, err.Error()}}, fail.From(err).Hint)
	}
	admin, problems := newAdmin(files)
	problems = append(problems, checkOwned(dir)...)
	for _, f := range files {
		problems = append(problems, checkOwned(f.path)...)
	}
	if len(problems) > 0 {
		return nil, brokenAdmin(problems, "")
	}
	return admin, nil
}

func brokenAdmin(problems []Problem, remedy string) error {
	err := invalid("the administrator's policy is broken, so nothing starts", problems)
	if failure, ok := errors.AsType[*fail.Error](err); ok {
		failure.Hint = "an administrator must mend that: " + cmp.Or(remedy, "each file is root's, has mode 644, and passes `sbxctl check FILE`")
	}
	return err
}

func newAdmin(files []*file) (*Admin, []Problem) {
	admin := &Admin{definitions: map[declaration]*definition{}}
	var problems []Problem
	var definitions []*definition
	sum := sha256.New()
	for _, f := range files {
		doc := f.document()
		problems = append(problems, doc.problems...)
		definitions = append(definitions, doc.definitions...)
		admin.defaults = append(admin.defaults, doc.defaults...)
		admin.ceilings = append(admin.ceilings, doc.ceilings...)
		admin.noProxy = append(admin.noProxy, doc.noProxy...)
		replace(&admin.proxy, doc.proxy)
		_, _ = fmt.Fprintf(sum, "%d\n%s", len(f.source), f.source)
	}
	for _, def := range definitions {
		admin.definitions[def.key()] = def
	}
	if len(files) > 0 {
		admin.digest = "sha256:" + hex.EncodeToString(sum.Sum(nil))
	}
	return admin, append(problems, duplicates(definitions)...)
}

// Digest identifies the content of the administrator's files. It is empty if there are none.
func (a *Admin) Digest() string { return a.digest }

// checkOwned refuses a path that anyone but root could write, replace or remove.
// A missing one passes if root alone could create it.
func checkOwned(path string) []Problem {
	reached, rest := followRoots(path)
	var stat unix.Stat_t
	if unix.Lstat(reached, &stat) == nil && (rest != "" || stat.Uid != 0 || stat.Mode&0o022 != 0) {
		return []Problem{{plan.Origin{File: path}, reached + " is writable by someone other than root"}}
	}
	return nil
}
