package symlink

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

func visitDisk(path string) (string, error) {
	target, err := os.Readlink(path)
	if errors.Is(err, syscall.EINVAL) {
		return "", nil
	}
	return target, err
}

// tree creates the folder a/b and the given symlinks in a new folder, whose real path it returns.
func tree(t *testing.T, links map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	err = errors.Join(err, os.MkdirAll(dir+"/a/b", 0o700))
	for name, target := range links {
		err = errors.Join(err, os.Symlink(os.Expand(target, func(string) string { return dir }), dir+"/"+name))
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestWalkAgreesWithTheStandardLibrary(t *testing.T) {
	dir := tree(t, map[string]string{"rel": "a/b", "abs": "$DIR/rel/", "a/b/up": "../..", "root": "/", "dot": "."})
	for _, path := range []string{"", "a//b/", "rel", "rel/..", "abs/../b", "abs/up/dot/abs", "root", "root/.." + dir} {
		want, err := filepath.EvalSymlinks(dir + "/" + path)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Walk(dir+"/"+path, visitDisk)
		if err != nil || got.Path != want || got.Rest != "" {
			t.Errorf("%q: got %+v, %v, want %s", path, got, err, want)
		}
	}
}

func TestWalkStopsBeforeLookingIntoAComponent(t *testing.T) {
	dir := tree(t, map[string]string{"link": "a/b"})
	stop := errors.New("stop")
	var visited []string
	got, err := Walk(dir+"/link/c", func(path string) (string, error) {
		visited = append(visited, path)
		if path == dir+"/a" {
			return "", stop
		}
		return visitDisk(path)
	})
	want := Result{Path: dir + "/a", Rest: "b/c", Links: []Link{{Path: dir + "/link", Target: "a/b", Rest: "c"}}}
	if !errors.Is(err, stop) || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
	if slices.Contains(visited, dir+"/a/b") {
		t.Errorf("visited %q", visited)
	}
}

func TestWalkFollowsAsManyLinksAsTheKernel(t *testing.T) {
	links := map[string]string{"1": "a"}
	for n := 2; n <= maxLinks+1; n++ {
		links[strconv.Itoa(n)] = strconv.Itoa(n - 1)
	}
	dir := tree(t, links)
	if got, err := Walk(dir+"/40", visitDisk); err != nil || got.Path != dir+"/a" {
		t.Errorf("40 links: got %s, %v", got.Path, err)
	}
	if _, err := Walk(dir+"/41", visitDisk); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("41 links: got %v, want ELOOP", err)
	}
}
