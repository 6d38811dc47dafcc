package git

import "testing"

func TestNeutralizeRemovesOnlyWhatRuns(t *testing.T) {
	for _, c := range []struct{ name, base, text, want string }{
		{"config", "", "# a\n[push]\ndefault = simple", "# a\n[push]\ndefault = simple"},
		{"config", "", "[core]\nbare = false\nfsmonitor = x\n# a\n", "[core]\nbare = false\n# a\n"},
		{"config", "[core]\npager = a\n", "[core]\npager = a\neol = lf\n", "[core]\npager = a\neol = lf\n"},
		{"config", "[core]\npager = a\n", "[core]\npager = b\n", "[core]\n[core]\n\tpager = a\n"},
		{"config", "[core]\nhookspath = a\n", "", "[core]\n\thookspath = a\n"},
		{"config.worktree", "", "[remote \"a\"]\nurl = /b\n", "[remote \"a\"]\n"},
		{rebaseTodo, "x make\n", "pick 1 x\n \tx\ta\r\nexec make\n# exec b\nexec c", "pick 1 x\nexec make\n# exec b\n"},
		{rebaseStrategy, "", "ours\n", "ours\n"},
		{rebaseStrategy, "mine\n", "mine\n", "mine\n"},
		{rebaseStrategy, "", "ours\n/../x\n", "ort\n"},
		{sequencerOptions, "", "[options]\nstrategy = ours\n", "[options]\nstrategy = ours\n"},
		{sequencerOptions, "", "[options]\nedit\nStrategy = x\n", "[options]\nedit\n[options]\n\tstrategy = ort\n"},
	} {
		if got, ok := Neutralize("/p/.git", c.name, c.base, c.text); got != c.want || !ok || !Runs(c.name) {
			t.Errorf("%s %q: got %q, %t, want %q", c.name, c.text, got, ok, c.want)
		}
	}
	for _, name := range []string{"config", sequencerOptions, "hooks/pre-commit"} {
		if _, ok := Neutralize("/p/.git", name, "", "[broken"); ok {
			t.Errorf("%s: broken text was accepted", name)
		}
	}
}

func TestLayoutSwitchesAreCarried(t *testing.T) {
	const version0 = "[core]\nrepositoryformatversion = 0\n"
	for _, c := range []struct {
		host, sandbox string
		carried       bool
	}{
		{"", "[core]\nsparseCheckout = true\n", true},
		{"[index]\nsparse\n", "", true},
		{"", "[core]\nsplitindex = maybe\n", false},
		{"", "[submodule \"a\"]\nactive = true\n", true},
		{"", "[submodule]\nactive = true\n", false},
		{"", "[extensions]\nworktreeConfig = true\n", true},
		{"[extensions]\nworktreeConfig = true\n", "", false},
		{version0, "[core]\nrepositoryformatversion = 1\n", true},
		{version0, "[core]\nrepositoryformatversion = 2\n", false},
		{"[core]\nrepositoryformatversion = 1\n", version0, false},
	} {
		host, sandbox := parse(t, c.host), parse(t, c.sandbox)
		if keys := Upstreams(Differences(host, sandbox), sandbox, host); (len(keys) > 0) != c.carried {
			t.Errorf("from %q to %q: got %v", c.host, c.sandbox, keys)
		}
	}
}
