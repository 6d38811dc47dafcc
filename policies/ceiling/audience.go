package ceiling

import (
	"errors"
	"slices"
	"strconv"
	"sync"

	"sbx/internal/host/account"
	"sbx/internal/model/setting"
)

// Audience says who one of the administrator's blocks is for, by name or number. The zero value is everyone.
type Audience struct {
	Users, Groups             []setting.Text
	ExceptUsers, ExceptGroups []setting.Text
}

// IsEveryone reports whether the audience names nobody, so that no subject is needed to decide it.
func (a Audience) IsEveryone() bool {
	return len(a.Users)+len(a.Groups)+len(a.ExceptUsers)+len(a.ExceptGroups) == 0
}

// Member is a subject whose account's groups are looked up at most once.
type Member struct {
	Subject
	accountGroups func() ([]uint32, error)
}

// NewMember does not ask the name service yet.
func NewMember(who Subject) Member { return Member{who, sync.OnceValues(who.lookUpGroups)} }

// Binds reports whether a ceiling or defaults apply to the member. A group that the machine does not know matches
// nobody, because one policy serves machines with different groups.
//
// The account's groups count as well as the process's. Otherwise a session that predates a membership, or a process
// that has dropped the group, would escape. For an exception only the account's groups count, since a process can keep
// a group that its user has lost, or get one from newgrp or a setgid program.
func (a Audience) Binds(who Member) (bool, error) {
	if excepted, err := who.isNamed(a.ExceptUsers, a.ExceptGroups); excepted || err != nil {
		return false, err
	}
	if len(a.Users)+len(a.Groups) == 0 || who.isOneOf(a.Users) {
		return true, nil
	}
	gids, _, err := resolveGroups(setting.Values(a.Groups))
	if err != nil || len(gids) == 0 {
		return false, err
	}
	if overlaps(gids, who.Groups) {
		return true, nil
	}
	own, err := who.accountGroups()
	return overlaps(gids, own), err
}

// Entitles reports whether a block that gives something to its audience applies to the member. It errs towards no:
// only the account's groups count.
func (a Audience) Entitles(who Member) (bool, error) {
	if len(a.ExceptUsers)+len(a.ExceptGroups) > 0 {
		excepted, err := Audience{Users: a.ExceptUsers, Groups: a.ExceptGroups}.Binds(who)
		if !excepted && err == nil {
			excepted, err = who.mayBeInUnknown(a.ExceptGroups)
		}
		if excepted || err != nil {
			return false, err
		}
	}
	if len(a.Users)+len(a.Groups) == 0 {
		return true, nil
	}
	return who.isNamed(a.Users, a.Groups)
}

func (who Subject) isOneOf(users []setting.Text) bool {
	names := setting.Values(users)
	return slices.Contains(names, who.Name) || slices.Contains(names, strconv.FormatUint(uint64(who.UID), 10))
}

// isNamed reports whether the member is one of the users, or their account is in one of the groups.
func (who Member) isNamed(users, groups []setting.Text) (bool, error) {
	if who.isOneOf(users) {
		return true, nil
	}
	gids, _, err := resolveGroups(setting.Values(groups))
	if err != nil || len(gids) == 0 {
		return false, err
	}
	own, err := who.accountGroups()
	return err == nil && overlaps(gids, own), err
}

func (who Subject) lookUpGroups() ([]uint32, error) {
	user, err := account.ByID(who.UID)
	if errors.Is(err, account.ErrUnknown) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return user.Groups()
}

func overlaps(a, b []uint32) bool {
	return slices.ContainsFunc(a, func(gid uint32) bool { return slices.Contains(b, gid) })
}

// UnknownGroups returns the names that this machine cannot resolve. A number needs no resolving.
func UnknownGroups(groups []string) ([]string, error) {
	_, unknown, err := resolveGroups(groups)
	return unknown, err
}

func resolveGroups(groups []string) (gids []uint32, unknown []string, err error) {
	var names []string
	for _, group := range groups {
		if gid, err := strconv.ParseUint(group, 10, 32); err == nil {
			gids = append(gids, uint32(gid))
		} else {
			names = append(names, group)
		}
	}
	found, err := account.Groups(names...)
	if err != nil {
		return nil, nil, err
	}
	for _, group := range found {
		gids = append(gids, group.GID)
	}
	if len(found) == len(names) {
		return gids, nil, nil
	}
	// A directory service may answer with another spelling of a name, so ask for each of the rest by itself.
	for _, name := range names {
		if slices.ContainsFunc(found, func(g account.Group) bool { return g.Name == name }) {
			continue
		}
		alone, err := account.Groups(name)
		if err != nil {
			return nil, nil, err
		}
		if len(alone) == 0 {
			unknown = append(unknown, name)
		}
	}
	return gids, unknown, nil
}

// mayBeInUnknown reports whether one of the groups is unknown, and the member has a group without a name. That is
// how a group's members look while the directory service is down.
func (who Member) mayBeInUnknown(groups []setting.Text) (bool, error) {
	unknown, err := UnknownGroups(setting.Values(groups))
	if err != nil || len(unknown) == 0 {
		return false, err
	}
	own, err := who.accountGroups()
	if err != nil {
		return false, err
	}
	var keys []string
	for _, gid := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(who.Groups, own)))) {
		keys = append(keys, strconv.FormatUint(uint64(gid), 10))
	}
	named, err := account.Groups(keys...)
	return len(named) < len(keys), err
}
