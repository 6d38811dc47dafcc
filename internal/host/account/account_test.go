package account

import (
	"errors"
	"slices"
	"testing"
)

func TestUsersAreFoundByIDAndName(t *testing.T) {
	root, err := ByID(0)
	if err != nil || root.Name != "root" {
		t.Fatalf("uid 0 is %+v, %v", root, err)
	}
	if named, err := ByName("root"); err != nil || named != root {
		t.Errorf("root is %+v, %v", named, err)
	}
	if groups, err := root.Groups(); err != nil || !slices.Contains(groups, root.GID) {
		t.Errorf("root's groups are %v, %v", groups, err)
	}
}

func TestAMissingUserIsErrUnknown(t *testing.T) {
	for _, name := range []string{"no such user", "--help", "3999999999"} {
		if _, err := ByName(name); !errors.Is(err, ErrUnknown) {
			t.Errorf("%q gives %v", name, err)
		}
	}
}

func TestMissingGroupsAreLeftOut(t *testing.T) {
	groups, err := Groups("no such group", "0")
	if err != nil || !slices.Equal(groups, []Group{{Name: "root", GID: 0}}) {
		t.Errorf("got %v, %v", groups, err)
	}
}
