//go:build system

package managed_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
)

func TestClaudeCodeUsesTheCompanysGatewayWithNoStepByTheUser(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	c := newCompany(t, u, "ANTHROPIC_API_KEY", "exclusive = true", bed.AnthropicAPI)
	bed.AdminPolicy(t, "gateway.hcl", fmt.Sprintf(`defaults {
  users = [%q]
  env { set = { ANTHROPIC_BASE_URL = "https://%s" } }
  %s
}`, u.Name, c.host, c.allow()))
	c.setNewKey().Has("stored the managed secret", "header x-api-key of requests to "+c.host)
	dir := u.Mkdir("src/shop")
	const prompt = "RUN: printenv ANTHROPIC_API_KEY"
	claude := []string{"start", dir, "claude", "-p", "--dangerously-skip-permissions", prompt}
	u.Sbxctl(claude...).OK().Has("RESULT sk-sbx-placeholder-").Lacks(c.key, "sbxctl:")
	wantKey(t, last(c.server).Get("X-Api-Key"), c.key)

	// What the user had before does not get in the way, and does not go to the company.
	u.Sh(`echo personal-key | sbxctl secret set --default ANTHROPIC_API_KEY`).OK().Has("administrator manages")
	u.Sh(`echo personal-token | sbxctl secret set --default ANTHROPIC_AUTH_TOKEN`).OK()
	u.Env = append(u.Env, "ANTHROPIC_API_KEY=personal-variable")
	u.Sbxctl(claude...).OK().Has("RESULT sk-sbx-placeholder-", "ANTHROPIC_AUTH_TOKEN, since a managed one")
	neverSaw(t, c.server, "personal")

	u.Sbxctl("start", "--backend", "rootless", dir, "claude", "-p", "hello").
		Exits(125).Has("ANTHROPIC_API_KEY is managed", "--backend systemd")
	u.Sbxctl("secret", "rm", "--default", "ANTHROPIC_AUTH_TOKEN").OK()
	u.Sbxctl("start", "--env", "ANTHROPIC_BASE_URL=https://mine.test", "--allow", "mine.test", dir, "claude").
		Exits(125).Has("sends it only to " + c.host)

	// Nor does import bring in a key that would be ignored, or that the gateway would refuse beside the managed one.
	u.Env = u.Env[:len(u.Env)-1]
	const settings = `{"env": {"ANTHROPIC_BASE_URL": "https://%s", %q: "personal-setting"}}`
	importing := func(host, variable string) bed.Result {
		u.Write(".claude/settings.json", fmt.Sprintf(settings, host, variable))
		return u.Sbxctl("import", "--yes", "--only", "providers", dir).OK()
	}
	importing("mine.test", "ANTHROPIC_API_KEY").Has("sends it only to "+c.host, "nothing new to import")
	importing(c.host, "ANTHROPIC_AUTH_TOKEN").Has("ANTHROPIC_API_KEY is used instead", "nothing new to import")
	u.Sbxctl(claude...).OK().Has("RESULT sk-sbx-placeholder-")
	neverSaw(t, c.server, "personal")
	importing("mine.test", "ANTHROPIC_AUTH_TOKEN").Has("Imported into")

	// If a ceiling lacks the gateway, `sbxctl allow` would not help.
	u.Write(".claude/settings.json", "{}")
	const ceiling = "ceiling \"few\" {\n users = [%q]\n network { allow = [\"mine.test\"] }\n}"
	bed.AdminPolicy(t, "few.hcl", fmt.Sprintf(ceiling, u.Name))
	u.Sbxctl(claude...).Exits(125).Has(`above the ceiling "few"`, "few.hcl:3").Lacks("sbxctl allow")
}

func TestSettingAndRemovingReachRunningSandboxes(t *testing.T) {
	u, root := bed.NewUser(t), bed.Root(t)
	c := newCompany(t, u, "LIVE_KEY", "", echoHeaders)
	p := u.Project("shop", c.allow()+fmt.Sprintf("secret \"LIVE_KEY\" { hosts = [%q] }", c.host))
	p.SetSecret("LIVE_KEY", "personal-key")
	started := p.With("--detach").Start("sleep", "600").OK().Has("has no value on this machine", "manages it")
	id := started.Out()
	placeholder := in(u, id, "echo $LIVE_KEY").OK().Out()
	wantKey(t, c.sent(u, id), placeholder)

	c.setNewKey().Has("also for 1 running sandbox")
	wantKey(t, c.sent(u, id), c.key)
	c.setKey().Has("has that value already")
	c.setNewKey()
	p.SetSecret("LIVE_KEY", "personal-again")
	wantKey(t, c.sent(u, id), c.key)
	u.Sh(`sbxctl secret list --json shop | jq -r '.[] | .name + " " + .scope'`).
		Prints("LIVE_KEY project\nLIVE_KEY managed")
	u.Sbxctl("explain", "shop").OK().Has("managed_secret", c.host)

	// The key outlives a grant, sbxd and the gateway.
	root.Run("systemctl", "restart", "sbxd").OK()
	u.Sbxctl("allow", "--once", "shop", "more.corp.test").OK()
	root.Run("systemctl", "restart", "sbx-"+id+"-gateway").OK()
	wantKey(t, c.sent(u, id), c.key)

	root.Sbxctl("secret", "rm", "--managed", "LIVE_KEY").OK().Has("also from 1 running sandbox")
	wantKey(t, c.sent(u, id), placeholder)
	root.Sbxctl("secret", "rm", "--managed", "LIVE_KEY").Exits(1).Has("there is no managed secret")
	root.Sbxctl("secret", "list", "--managed").OK().Lacks("LIVE_KEY")

	// A reload takes it from a user whom the block no longer names.
	c.setNewKey()
	wantKey(t, c.sent(u, id), c.key)
	root.Sh(`sed -i "s/$1/root/" /etc/sbx/policy.d/LIVE_KEY.hcl; systemctl reload sbxd`, u.Name).OK()
	wantKey(t, c.sent(u, id), placeholder)
	neverSaw(t, c.server, "personal")
	root.Run("journalctl", "-o", "export").Has("SBX_SECRET=LIVE_KEY").Lacks(c.key)

	// A value that cannot be decrypted, as on a cloned machine, counts as missing and can be removed.
	u.Sbxctl("doctor").OK().Has("LIVE_KEY has a value")
	root.Sh(`echo junk > /var/lib/sbx/secrets/v1/0/@managed/LIVE_KEY; systemctl restart sbxd`).OK()
	u.Sbxctl("doctor").OK().Has("LIVE_KEY has no value", "sudo sbxctl secret set --managed LIVE_KEY")
	root.Sbxctl("secret", "rm", "--managed", "LIVE_KEY").OK().Has("removed the managed secret")
}

func TestANewValueFollowsTheBlockAsItIsNowWithoutAReload(t *testing.T) {
	u, root := bed.NewUser(t), bed.Root(t)
	c := newCompany(t, u, "NEXT_KEY", "", echoHeaders)
	c.setNewKey()
	id := u.Project("shop", c.allow()).Detach("sleep", "600")
	u.Project("offline", `network { mode = "none" }`).Detach("sleep", "600")
	u.Project("open", `network { mode = "host" }`).Detach("sleep", "600")
	c.setNewKey().Has("also for 1 running sandbox")
	wantKey(t, c.sent(u, id), c.key)

	const file = "/etc/sbx/policy.d/NEXT_KEY.hcl"
	group, _ := bed.NewGroup(t, u)
	root.Sh(`sed -i "s/users = .*/groups = [\"$1\"]/" $2`, group, file).OK()
	c.setNewKey()
	wantKey(t, c.sent(u, id), c.key)

	root.Sh(`gpasswd -d $1 $2; echo broken >> $3`, u.Name, group, file).OK()
	root.Sh(`echo sk-refused | sbxctl secret set --managed NEXT_KEY`).Fails().Has("policy is broken")
	wantKey(t, c.sent(u, id), c.key)

	root.Run("sed", "-i", "$d", file).OK()
	c.setNewKey().Lacks("running sandbox")
	wantKey(t, c.sent(u, id), in(u, id, "echo $NEXT_KEY").OK().Out())
}

func TestOnlyRootChangesManagedSecretsAndThoseOfOtherUsers(t *testing.T) {
	t.Parallel()
	u, other, root := bed.NewUser(t), bed.NewUser(t), bed.Root(t)
	c := newCompany(t, u, "ROOTS_KEY", "", echoHeaders)
	c.setNewKey()
	const block = "secret \"MINE\" {\n hosts = [%q]\n header = \"Authorization\"\n}"
	p := u.Project("shop", c.allow()+fmt.Sprintf(block, c.host))
	p.SetSecret("MINE", "users-own-key")
	u.Sh(`echo for-all | sbxctl secret set --default SPARE`).OK().Lacks("serves only root")
	id := p.Detach("sleep", "600")
	own := func() string {
		in(u, id, curl+`-H "Authorization: $MINE" https://`+c.host).OK()
		return last(c.server).Get("Authorization")
	}

	const call = `busctl call io.sbx.Manager1 /io/sbx/Manager1 io.sbx.Private1 "$@"`
	for _, args := range [][]string{
		{"SetManaged", "say", c.name, "1", "120"}, {"RemoveManaged", "s", c.name},
		{"SecretsOf", "u", fmt.Sprint(u.UID)}, {"RemoveSecretOf", "uss", fmt.Sprint(u.UID), "shop", "MINE"},
	} {
		other.Sh(call, args...).Fails().Has("only root can")
	}
	other.Sh(call, "SetSecret", "ssay", "@managed", c.name, "1", "120").Fails().Has("not a project's key")
	other.Sh(`echo x | sbxctl secret set --managed $1`, c.name).Exits(1).Has("only root can")
	wantKey(t, c.sent(u, id), c.key)
	wantKey(t, own(), "users-own-key")

	listed := root.Sbxctl("secret", "list", "--user", u.Name).OK().Lacks("users-own-key").Out()
	if got := strings.Join(strings.Fields(listed), " "); got != "--default SPARE shop MINE" {
		t.Errorf("root's list is %q", got)
	}
	root.Sbxctl("secret", "rm", "--user", u.Name, "shop", "MINE").OK().Has(id, "no longer sends it")
	wantKey(t, own(), in(u, id, "echo $MINE").Out())
	root.Sbxctl("secret", "rm", "--user", fmt.Sprint(u.UID), "--default", "SPARE").OK()
	root.Sbxctl("secret", "rm", "--user", u.Name, "shop", "MINE").Exits(1).Has("secret list --user " + u.Name)
	root.Sbxctl("secret", "list", "--json", "--user", u.Name).Prints("[]")
	root.Sh(`echo x | sbxctl secret set --default ROOTS_OWN`).OK().Has("serves only root", "--managed ROOTS_OWN")
	root.Sbxctl("secret", "rm", "--user", "", "--default", "ROOTS_OWN").Exits(2).Has("--user needs a name")
	root.Sbxctl("secret", "rm", "--default", "ROOTS_OWN").OK()
	root.Sbxctl("secret", "rm", "--default", "ROOTS_OWN").Exits(1).Has("`sbxctl secret list --default`")
	u.Sbxctl("secret", "rm", "shop", "MINE").Exits(1).Has("`sbxctl secret list shop`")

	// Root knows a folder that was started by its path under the name that `list` shows.
	u.Sh(`echo x | sbxctl secret set "$1" BY_PATH`, u.Mkdir("src/blog")).OK()
	root.Sbxctl("secret", "list", "--user", u.Name, "blog").OK().Has("blog@", "BY_PATH")
	root.Sbxctl("secret", "list", "--user", u.Name, "blo").Prints("")
}

func TestAUserCannotAddACredentialToAnExclusiveManagedSecret(t *testing.T) {
	t.Parallel()
	u, outsider := bed.NewUser(t), bed.NewUser(t)
	c := newCompany(t, u, "ONLY_KEY", "exclusive = true", echoHeaders)
	c.setNewKey()
	policy := c.allow() + fmt.Sprintf("secret \"MINE\" {\n hosts = [%q]\n exclusive = true\n}", c.host)
	start := func(u *bed.User) string {
		p := u.Project("shop", policy)
		p.SetSecret("MINE", "another-account")
		return p.Detach("sleep", "600")
	}
	own := curl + `-H "Authorization: Bearer $MINE" https://` + c.host
	id := start(u)
	in(u, id, own).Fails().Has("ONLY_KEY is exclusive")
	in(u, id, curl+"https://"+c.host).OK()
	wantKey(t, last(c.server).Get("X-Api-Key"), c.key)
	neverSaw(t, c.server, "another-account")

	// The control, and a user who is not in the block's audience.
	in(outsider, start(outsider), `test -z "$ONLY_KEY"; `+own).OK()
	wantKey(t, last(c.server).Get("Authorization"), "Bearer another-account")
	wantKey(t, last(c.server).Get("X-Api-Key"), "")
}
