//go:build system

package policy_test

import (
	"encoding/json"
	"net/http"
	"net/http/cgi"
	"slices"
	"strings"
	"testing"

	"sbx/internal/host/audit"
	"sbx/tests/bed"
)

// entries returns the journal's entries that match, with the fields that are text.
func entries(t *testing.T, matches ...string) (found []map[string]string) {
	t.Helper()
	args := append([]string{"--quiet", "--all", "--output=json", "SYSLOG_IDENTIFIER=sbx"}, matches...)
	for line := range strings.Lines(bed.Root(t).Run("journalctl", args...).Stdout) {
		var entry map[string]string
		bed.Check(t, json.Unmarshal([]byte(line), &entry))
		found = append(found, entry)
	}
	return found
}

func event(id audit.Event) string { return "MESSAGE_ID=" + string(id) }

// probes prints a line for each thing that fails, in the form of predicted. Each argument is a kind and a subject.
const probes = `for probe; do
	set -- $probe
	case $1 in
	connect) curl -so /dev/null "https://$2" || echo "connection-denied $2" ;;
	post) curl -sfo /dev/null -d x "https://$2" || echo "request-denied $2" ;;
	get) curl -sfo /dev/null "https://$2" || echo "request-denied $2" ;;
	push) git push -q "https://$2/repo.git" "HEAD:refs/heads/$3" || echo "request-denied $2" ;;
	read) cat "$2" > /dev/null || echo "hidden $PWD/$2" ;;
	change) echo changed >> "$2" || true ;;
	esac
done`

// scenario is one start. HOST stands for the end of a name that only its user has.
type scenario struct {
	ceiling, preset, project string
	flags, probes            []string
	// effects makes sure that the scenario does what it is for.
	effects string
}

var scenarios = map[string]scenario{
	"within": {ceiling: `network { allow = ["a.HOST"] }`, project: `network { allow = ["a.HOST"] }`,
		probes: []string{"connect a.HOST"}},
	"a preset is cut down": {
		ceiling: "nested = false\nnetwork {\nallow = [\"a.HOST\"]\nhost_ports = []\n}\nenv { pass = [] }",
		preset: "nested = true\nnetwork {\nallow = [\"a.HOST\", \"b.HOST\", \"unused.HOST\"]\n" +
			"host_ports = [5432]\n}\nenv { pass = [\"MINE\"] }",
		probes:  []string{"connect a.HOST", "connect b.HOST"},
		effects: "connection-denied left-out",
	},
	"a wildcard is partly denied": {
		ceiling: `network { deny = ["b.HOST"] }`, project: `network { allow = ["*.HOST"] }`,
		probes: []string{"connect a.HOST", "connect b.HOST"}, effects: "connection-denied",
	},
	"a project and a flag ask for more": {
		ceiling: "snapshot = true\nnetwork { allow = [] }", project: `network { allow = ["a.HOST"] }`,
		flags: []string{"--no-snapshot"}, effects: "start-refused",
	},
	"paths": {
		ceiling: "filesystem {\ndeny = [\"~/src/demo/hr\"]\nhide = [\"**/*.csv\", \"absent\"]\nprotect = [\"ci\"]\n}",
		probes:  []string{"read hr", "read data.csv", "read ci/run", "change ci/run"},
		effects: "hidden protected",
	},
	"requests": {
		ceiling: "network {\nhttp \"a.HOST\" { methods = [\"GET\"] }\nhttp \"b.HOST\" { methods = [\"GET\"] }\n}",
		project: `network { allow = ["*.HOST"] }`,
		probes:  []string{"post a.HOST", "get b.HOST"}, effects: "request-denied",
	},
	"pushes": {
		ceiling: "network {\ngit \"a.HOST\" {\npush = [\"repo\"]\nbranches = [\"agent/**\"]\n}\n" +
			"git \"b.HOST\" { push = [\"repo\"] }\n}",
		project: `network { allow = ["*.HOST"] }`,
		probes:  []string{"push a.HOST release", "push b.HOST other"}, effects: "request-denied",
	},
	"a memory limit":  {ceiling: `limits { memory = "4G" }`, effects: "limited|start-refused"},
	"the state moved": {ceiling: `filesystem { within = ["~/src"] }`, effects: "start-refused"},
}

func TestATrialPredictsWhatEnforcementDoes(t *testing.T) {
	t.Parallel()
	bed.EachVariant(t, scenarios, func(t *testing.T, u *bed.User, s scenario) {
		own := strings.NewReplacer("HOST", u.Name+".example").Replace
		p := newScenario(t, u, own(s.preset), own(s.project)).With(s.flags...)
		if strings.Contains(s.ceiling, "within") {
			u.Env = append(u.Env, "XDG_STATE_HOME="+u.Path("elsewhere"))
		}
		args := strings.Split(own(strings.Join(s.probes, "\n")), "\n")

		file := ceiling(t, u, own(s.ceiling))
		enforced := p.Sh(probes, args...)
		happened := observe(p, s, enforced)

		ceiling(t, u, own(s.ceiling)+"\nenforce = false")
		p.Sh(probes, args...).OK().Prints("")
		var found []map[string]string
		defer func() { t.Logf("enforced: %q\npredicted: %q\n%s", happened, predicted(found), enforced.Stderr) }()
		bed.Eventually(t, "the same predictions", func() bool {
			ends := entries(t, event(audit.Stopped), "SBX_USER="+u.Name)
			found = entries(t, event(audit.WouldRefuse), "SBX_USER="+u.Name)
			ended := len(ends) == 2 || (len(ends) == 1 && enforced.Status == refused)
			return ended && slices.Equal(predicted(found), happened)
		})
		var effects []string
		for _, e := range found {
			effects = append(effects, e["SBX_EFFECT"])
			located := strings.HasPrefix(e["SBX_CEILING_ORIGIN"], file+":")
			if e["SBX_CEILING"] != "corp" || e["SBX_CEILING_RULE"] == "" || !located {
				t.Errorf("an entry does not name its rule: %v", e)
			}
			if enforced.Status == refused && !strings.HasPrefix(e["SBX_SETTING"], "limits.") {
				enforced.Has(e["SBX_CEILING_ORIGIN"]+" "+e["SBX_CEILING_RULE"], e["SBX_SETTING"])
			}
		}
		if got := strings.Join(sortedSet(effects), " "); !slices.Contains(strings.Split(s.effects, "|"), got) {
			t.Errorf("the effects are %q", got)
		}
	})
}

// newScenario makes a project with a commit, and two hosts that take any request and any push.
func newScenario(t *testing.T, u *bed.User, preset, project string) *bed.Project {
	u.Write(".config/sbx/projects/mine.hcl", "preset \"mine\" {\n"+preset+"\n}")
	p := u.Project("demo", "use = [\"mine\"]\n"+project)
	p.Outside(`mkdir ci; echo original | tee hr data.csv ci/run
		git init -q; git -c user.name=a -c user.email=a@example commit -q --allow-empty -m first
		git init -q --bare ~/forge/repo.git; git -C ~/forge/repo.git config http.receivepack true`).OK()
	host := bed.NewHost(t, "a."+u.Name+".example", "b."+u.Name+".example")
	forge := &cgi.Handler{Path: "/usr/lib/git-core/git-http-backend", Env: []string{
		"GIT_PROJECT_ROOT=" + u.Path("forge"), "GIT_HTTP_EXPORT_ALL=1",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*",
	}}
	mux := http.NewServeMux()
	mux.Handle("/repo.git/", forge)
	mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	host.Serve(mux)
	return p
}

// observe lists what an enforced ceiling has done to a start, without asking the code of a trial.
func observe(p *bed.Project, s scenario, enforced bed.Result) []string {
	if enforced.Status == refused {
		return []string{"start-refused"}
	}
	happened := strings.FieldsFunc(enforced.OK().Stdout, func(c rune) bool { return c == '\n' })
	if slices.Contains(s.probes, "change ci/run") && p.Read("ci/run") == "original\n" {
		happened = append(happened, "protected "+p.Path("ci"))
	}
	var explained struct {
		LeftOut []struct{ Value string } `json:"left_out"`
	}
	p.User.Sbxctl("explain", "--json", "demo").OK().JSON(&explained)
	for _, item := range explained.LeftOut {
		happened = append(happened, "left-out "+item.Value)
	}
	if strings.Contains(s.ceiling, "memory") {
		happened = append(happened, "limited 4G")
	}
	return sortedSet(happened)
}

func predicted(entries []map[string]string) (lines []string) {
	for _, e := range entries {
		if effect := e["SBX_EFFECT"]; effect == "start-refused" {
			lines = append(lines, effect)
		} else {
			lines = append(lines, effect+" "+e["SBX_VALUE"]+e["SBX_HOST"])
		}
	}
	return sortedSet(lines)
}

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func TestATrialPredictsRefusedGrantsAndTheEndOfARun(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const bounds = "network { allow = [] }\n"
		u.Write(".config/sbx/projects/mine.hcl", "preset \"mine\" {\nnetwork { allow = [\"preset.example\"] }\n}")
		p := u.Project("demo", `use = ["mine"]`)
		ceiling(t, u, bounds+"limits { runtime = \"1s\" }\nenforce = false")
		id := p.Detach("sleep", "infinity")
		u.Sbxctl("allow", "--once", "demo", "first.example").OK()
		u.Sbxctl("allow", "--once", "demo", "second.example").OK()
		want := []string{
			"grant-refused first.example", "grant-refused second.example", "left-out preset.example",
			"limited 1s", "run-ended 1s",
		}
		var found []map[string]string
		defer func() { t.Logf("predicted: %q", predicted(found)) }()
		bed.Eventually(t, "each prediction, once", func() bool {
			found = entries(t, event(audit.WouldRefuse), "SBX_ID="+id)
			return len(found) == len(want) && slices.Equal(predicted(found), want)
		})
		u.Sbxctl("explain", "demo").OK().Has("If its ceiling were enforced", "left-out", "limited")
		u.Sbxctl("stop", id).OK()

		ceiling(t, u, bounds+`limits { runtime = "1s" }`)
		p.Start("sleep", "infinity").Fails()
		u.Sbxctl("show", "demo").OK().Has("runtime")
		ceiling(t, u, bounds)
		p.Detach("sleep", "infinity")
		u.Sbxctl("allow", "--once", "demo", "first.example").Fails().Has("above the ceiling")
	})
}
