package plan

import (
	"slices"
	"testing"
)

func TestWritableListsOnlyTheOutermostPaths(t *testing.T) {
	for _, c := range []struct{ paths, want []string }{
		{[]string{"/a/b", "/a-b", "/a", "/a", "/a b/c", "/ab"}, []string{"/a b/c", "/a-b", "/a", "/ab"}},
		{[]string{"/a", "/"}, []string{"/"}},
	} {
		if got := (&Plan{Guard: Guard{Writable: c.paths}}).Writable(); !slices.Equal(got, c.want) {
			t.Errorf("%q gives %q", c.paths, got)
		}
	}
}
