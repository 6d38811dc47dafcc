package paths

import "testing"

func TestShorten(t *testing.T) {
	for _, c := range []struct{ home, path, want string }{
		{"/home/u", "/home/u", "~"},
		{"/home/u", "/home/u/.config", "~/.config"},
		{"/home/u", "/home/user", "/home/user"},
		{"/home/u", "/etc", "/etc"},
		{"/", "/", "/"},
		{"", "/etc", "/etc"},
	} {
		if got := Shorten(c.home, c.path); got != c.want {
			t.Errorf("Shorten(%q, %q) = %q, want %q", c.home, c.path, got, c.want)
		}
	}
}
