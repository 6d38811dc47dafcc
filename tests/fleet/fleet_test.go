//go:build system

// This test follows docs/fleet.md on four boxes (test containers), or three with -short, with the real Ansible, apt
// and systemd-journal-upload. It runs outside any box, after `make deb`.
package fleet_test

import (
	"strings"
	"testing"

	"sbx/internal/host/audit"
	"sbx/tests/bed"
)

const (
	rollOut    = "cd ~/fleet; ansible-playbook -i inventory --vault-password-file ~/vault-password site.yml"
	mirror     = "curl -fsS http://mirror.corp.example/"
	companyKey = "the-company-key-4711"
	listPolicy = "ls -A /etc/sbx/policy.d; cat /etc/sbx/policy.d/*"
)

func TestFleet(t *testing.T) {
	admin, hosts := newFleet(t)
	// Each step builds on those before it.
	for _, step := range []struct {
		name string
		run  func(*testing.T, machine, []machine)
	}{
		{"the repository serves the package", install},
		{"the role installs sbx, its policy, and a key that no log shows", rollOutKey},
		{"a second run changes nothing", runAgain},
		{"the ceiling is enforced on each host", checkCeiling},
		{"a policy broken for one host leaves all on the old one", breakPolicy},
		{"a new policy replaces the old and reaches running sandboxes", replacePolicy},
		{"entries of each host arrive on the collector", collect},
		{"status has the digest of the files", checkStatus},
		{"the runbook finds what a sandbox did", investigate},
		{"the runbook revokes keys", revoke},
		{"the runbook blocks a host", block},
		{"the runbook stops everything", stopEverything},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, admin, hosts) }) {
			return
		}
	}
}

func install(t *testing.T, admin machine, hosts []machine) {
	admin.follow(t, "An apt repository").OK()
	bed.Eventually(t, "the repository is served", func() bool {
		return hosts[0].sh(t, "curl -fs http://admin.corp.example:8080/InRelease").Status == 0
	})
	admin.follow(t, "The policy").OK()
	if testing.Short() {
		admin.follow(t, "Roll it out", "ansible-playbook() { :; }").OK() // the next step runs the same playbook
	} else {
		admin.follow(t, "Roll it out").OK()
	}
}

func rollOutKey(t *testing.T, admin machine, hosts []machine) {
	const verbose = `ansible-playbook() { command ansible-playbook -vvv "$@"; }`
	r := admin.follow(t, "Roll out a key", verbose, "printf "+companyKey+" > ~/llm.key")
	r.OK().Has("ESTABLISH SSH CONNECTION").Lacks(companyKey, "[WARNING]", "[DEPRECATION")
	admin.sh(t, `grep -r "$1" ~/fleet`, companyKey).Exits(1)
	for _, host := range hosts {
		host.sh(t, listPolicy).OK().Has("50-company.hcl", `ceiling "contractors"`)
		// The escape test ran as root, and left no project behind.
		host.sh(t, "journalctl --sync; journalctl -q SBX_UID=0 MESSAGE_ID=$1 | grep .", string(audit.Started)).OK()
		host.sh(t, `find /root /tmp -name 'sbx-*' -o -path '*/sbx/projects/*'`).OK().Prints("")
		host.sh(t, "sbxctl secret list --managed").OK().Has("ANTHROPIC_API_KEY")
		// Ansible logs the arguments of its other tasks there.
		host.sh(t, "journalctl --output=export").OK().Has("Invoked with").Lacks(companyKey)
	}
}

func runAgain(t *testing.T, admin machine, hosts []machine) {
	r := admin.sh(t, rollOut).OK()
	if strings.Count(r.Stdout, "changed=0 ") != len(hosts) {
		t.Fatal(r)
	}
}

func checkCeiling(t *testing.T, _ machine, hosts []machine) {
	for _, host := range hosts {
		host.as(t, "alice", `mkdir -p src/app; cd src/app; sbxctl init app`).OK()
		host.as(t, "alice", "sbxctl start --allow git.corp.example app "+mirror).OK().Prints("mirrored")
		host.as(t, "alice", "sbxctl start --allow paste.example app echo inside").
			Exits(125).Has("Ask in #dev-security.")
	}
}

func breakPolicy(t *testing.T, admin machine, hosts []machine) {
	before := hosts[0].sh(t, listPolicy).OK().Stdout
	admin.sh(t, `cd ~/fleet
		echo '# a change' >> policy/50-company.hcl
		echo 'ceiling "typo" { networks {} }' > broken.hcl
		mkdir host_vars
		echo 'sbx_policy_files: [policy/50-company.hcl, broken.hcl]' > "host_vars/$1.yml"`,
		hosts[len(hosts)-1].name).OK()
	admin.sh(t, rollOut).Fails().Has("broken.hcl:1", "No policy was replaced")
	for _, host := range hosts {
		host.sh(t, listPolicy).Prints(before)
	}
	admin.sh(t, "rm -r ~/fleet/host_vars").OK()
}

func replacePolicy(t *testing.T, admin machine, hosts []machine) {
	const resolve = "sbxctl exec app getent hosts git.corp.example"
	hosts[0].as(t, "alice", "sbxctl start --detach --allow git.corp.example app sleep infinity; "+resolve).OK()
	admin.sh(t, `cd ~/fleet/policy; sed 's/\*.corp/mirror.corp/' 50-company.hcl > 60-tighter.hcl; rm 50-company.hcl
		`+rollOut+" --extra-vars sbx_verify=false").OK()
	for _, host := range hosts {
		host.sh(t, listPolicy).OK().Has("60-tighter.hcl").Lacks("50-company.hcl")
	}
	const notFound = 2 // getent's exit status
	bed.Eventually(t, "the running sandbox loses the host", func() bool {
		return hosts[0].as(t, "alice", resolve).Status == notFound
	})
}

func collect(t *testing.T, admin machine, hosts []machine) {
	admin.follow(t, "Collect the journal").OK()
	for _, host := range hosts {
		host.as(t, "alice", `echo value | sbxctl secret set app GH_TOKEN
			sbxctl start app sh -c '! curl -s https://paste.example'`).OK()
	}
	const query = `journalctl -q --directory=/var/log/journal/remote _HOSTNAME="$1" MESSAGE_ID="$2" SBX_PROJECT=app`
	events := []audit.Event{audit.Started, audit.Stopped, audit.Refused, audit.SecretChanged, audit.NetworkDenied}
	for _, host := range hosts {
		name, _, _ := strings.Cut(host.name, ".")
		for _, event := range events {
			bed.Eventually(t, string(event)+" from "+name, func() bool {
				return admin.sh(t, query, name, string(event)).Out() != ""
			})
		}
	}
	admin.follow(t, "Read it").OK().Has("paste.example", `"SBX_PROJECT":"app"`)
}
