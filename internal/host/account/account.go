// Package account looks up users and groups by running getent. Unlike os/user without cgo, that also finds accounts
// from LDAP, SSSD and other NSS sources.
package account

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// ErrUnknown means that the system has no such user.
var ErrUnknown = errors.New("no such user")

// User is an account.
type User struct {
	Name     string
	UID, GID uint32
	FullName string
	Home     string
	Shell    string
}

// ByID looks up a user by uid.
func ByID(uid uint32) (User, error) {
	return ByName(strconv.FormatUint(uint64(uid), 10))
}

// ByName looks up a user by name.
func ByName(name string) (User, error) {
	out, err := getent("passwd", name)
	if err != nil {
		return User{}, err
	}
	user, err := parseUser(out)
	if err != nil {
		return User{}, fmt.Errorf("cannot look up %q: %w", name, err)
	}
	return user, nil
}

func parseUser(entry string) (User, error) {
	fields := strings.Split(strings.TrimSpace(entry), ":")
	if len(fields) != 7 {
		return User{}, ErrUnknown
	}
	ids, err := parseIDs(fields[2:4])
	if err != nil {
		return User{}, err
	}
	return User{Name: fields[0], UID: ids[0], GID: ids[1], FullName: fields[4], Home: fields[5], Shell: fields[6]}, nil
}

// Current returns the calling user. If the uid has no account, as in many containers, it returns a Nameless user.
func Current() (User, error) {
	user, err := ByID(uint32(os.Getuid()))
	if errors.Is(err, ErrUnknown) {
		return Nameless(uint32(os.Getuid()), uint32(os.Getgid()), os.Getenv("HOME")), nil
	}
	return user, err
}

// Nameless returns a substitute for a uid that has no account.
func Nameless(uid, gid uint32, home string) User {
	return User{Name: fmt.Sprintf("u%d", uid), UID: uid, GID: gid, Home: home, Shell: "/bin/sh"}
}

// Groups lists the groups that the system gives the user at login.
func (u User) Groups() ([]uint32, error) {
	out, err := getent("initgroups", u.Name)
	if err != nil {
		return nil, err
	}
	ids, err := parseIDs(strings.Fields(strings.TrimPrefix(out, u.Name)))
	return append(ids, u.GID), err
}

// Group is a group, without its members.
type Group struct {
	Name string
	GID  uint32
}

// Groups looks up groups by name or number, and leaves out those that do not exist.
func Groups(keys ...string) ([]Group, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	out, err := getent("group", keys...)
	if err != nil {
		return nil, err
	}
	var groups []Group
	for line := range strings.Lines(out) {
		if fields := strings.Split(line, ":"); len(fields) == 4 {
			ids, err := parseIDs(fields[2:3])
			if err != nil {
				return nil, err
			}
			groups = append(groups, Group{Name: fields[0], GID: ids[0]})
		}
	}
	return groups, nil
}

func parseIDs(fields []string) ([]uint32, error) {
	ids := make([]uint32, len(fields))
	for i, field := range fields {
		id, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("cannot parse getent's output: %w", err)
		}
		ids[i] = uint32(id)
	}
	return ids, nil
}
