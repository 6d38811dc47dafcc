//go:build system

package fleet_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// machine is a box, driven from outside.
type machine struct{ name, box string }

func box(t *testing.T, args ...string) bed.Result {
	t.Helper()
	return bed.Run(t, exec.Command("../bed/box", args...))
}

func boot(t *testing.T, name, suite string) machine {
	t.Helper()
	prefix := cmp.Or(os.Getenv("SBX_BOXES"), fmt.Sprint("fleet-", os.Getpid()))
	m := machine{name + ".corp.example", prefix + "-" + name}
	t.Cleanup(func() { box(t, "down", m.box).OK() })
	box(t, "up", m.box, suite).OK()
	m.sh(t, `hostname "$1"`, name).OK()
	return m
}

func (m machine) sh(t *testing.T, script string, args ...string) bed.Result {
	t.Helper()
	return box(t, append([]string{"run", m.box, "env", "SBX=/src", "bash", "-ec", script, "bash"}, args...)...)
}

// as runs a script in a login shell of the user.
func (m machine) as(t *testing.T, user, script string) bed.Result {
	t.Helper()
	return m.sh(t, `runuser --login "$1" --command "set -e; $2"`, user, script)
}

// follow runs the commands in one section of docs/fleet.md, after any lines of the test's own.
func (m machine) follow(t *testing.T, title string, first ...string) bed.Result {
	t.Helper()
	guide, err := os.ReadFile("../../docs/fleet.md")
	bed.Check(t, err)
	_, section, _ := strings.Cut(string(guide), "## "+title+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		if testing.Short() {
			block[1] = strings.ReplaceAll(block[1], " ws3.corp.example", "")
		}
		script.WriteString(block[1])
	}
	if script.Len() == 0 {
		t.Fatalf("the guide has no commands under %q", title)
	}
	return m.sh(t, strings.Join(append(first, script.String()), "\n"))
}

// newFleet sets up what the guide assumes: a network, ssh, a company's certificate authority, a mirror and a
// contractor.
func newFleet(t *testing.T) (admin machine, hosts []machine) {
	t.Helper()
	admin = boot(t, "admin", "trixie")
	authority := admin.sh(t, `mkdir -p ~/fleet ~/.ssh
		ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
		echo 'StrictHostKeyChecking accept-new' > ~/.ssh/config
		printf '%s\n' '[defaults]' interpreter_python=/usr/bin/python3 gathering=explicit \
			'[connection]' pipelining=true > ~/.ansible.cfg
		openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=admin -addext subjectAltName=DNS:admin.corp.example \
			-addext basicConstraints=CA:false -CA "$1" -CAkey /etc/bed/ca.key \
			-keyout ~/fleet/collector.key -out ~/fleet/collector.crt
		cat "$1"`, bed.Authority).OK().Stdout
	key := admin.sh(t, "cat ~/.ssh/id_ed25519.pub").OK().Stdout

	const connect = `ip address add "$2/30" dev "to-$1"; ip link set "to-$1" up; echo "$3 $4" >> /etc/hosts`
	suites := []string{"bookworm", "trixie", "bookworm"}
	if testing.Short() {
		suites = suites[:2]
	}
	for i, suite := range suites {
		host := boot(t, fmt.Sprint("ws", i+1), suite)
		adminAddr := fmt.Sprint("192.0.2.", 4*i+1)
		hostAddr := fmt.Sprint("192.0.2.", 4*i+2)
		box(t, "cable", admin.box, host.box).OK()
		admin.sh(t, connect, fmt.Sprint(i), adminAddr, hostAddr, host.name).OK()
		host.sh(t, connect, "0", hostAddr, adminAddr, admin.name).OK()
		host.sh(t, `mkdir -p ~/.ssh; echo "$1" > ~/.ssh/authorized_keys; systemctl start ssh
			echo "$2" >> /etc/ssl/certs/ca-certificates.crt
			groupadd contractors
			useradd --create-home --shell /bin/bash --groups contractors alice
			echo 10.99.0.10 mirror.corp.example >> /etc/hosts
			mkdir /srv/mirror; echo mirrored > /srv/mirror/index.html
			systemd-run --quiet --property=NetworkNamespacePath=/run/netns/remote \
				python3 -m http.server --directory /srv/mirror --bind 10.99.0.10 80`, key, authority).OK()
		hosts = append(hosts, host)
	}
	return admin, hosts
}
