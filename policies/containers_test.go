package policies

import (
	"testing"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

func TestContainersImplyUserNamespaces(t *testing.T) {
	for _, c := range []struct {
		defaults, project, repository string
		flag, want                    bool
	}{
		{},
		{flag: true, want: true},
		{project: "containers = true", want: true},
		{project: `use = ["docker"]`, want: true},
		{project: "containers = false", flag: true, want: true},
		{project: "containers = false\nuse = [\"docker\"]"},
		{defaults: "containers = true", want: true},
		{defaults: "nested = false", project: `use = ["docker"]`, want: true},
		{defaults: "containers = true", repository: "containers = false"},
		{repository: "containers = true"},
		{repository: `use = ["docker"]`},
		{repository: "nested = false", project: "containers = true\nnested = true", want: true},
	} {
		m := newMachine(t)
		m.policy("mine", "defaults {\n"+c.defaults+"\n}")
		m.demo(c.project)
		m.write("src/demo/"+RepoFile, "project {\n"+c.repository+"\n}")
		if p := m.merged(Run{Containers: c.flag}); p.Containers.Value != c.want || p.UserNamespaces() != c.want {
			t.Errorf("%+v: containers %t, user namespaces %t", c, p.Containers.Value, p.UserNamespaces())
		}
	}
}

func TestContainersConflictWithNestedFalse(t *testing.T) {
	m := newMachine(t)
	m.demo("nested = false")
	base := m.merged(Run{})
	_, err := m.merge(Run{Containers: true})
	wantError(t, err, fail.InvalidPolicy, "--containers: containers need", "demo.hcl:3: nested = false")
	_, err = m.catalog().Extend(base, Grant{Use: []string{"docker"}}, true)
	wantError(t, err, fail.InvalidPolicy, "docker.hcl:", "demo.hcl:3: nested = false")

	m.demo("containers = true")
	m.write("src/demo/"+RepoFile, "project { nested = false }")
	_, err = m.merge(Run{})
	wantError(t, err, fail.InvalidPolicy, "demo.hcl:3: containers need", RepoFile+":1: nested = false")
}

func TestCeilingsForbidContainers(t *testing.T) {
	for _, line := range []string{"containers = false", "nested = false"} {
		m := newMachine(t)
		forged := func() ([]plan.Prediction, error) {
			p := &plan.Plan{Project: plan.Project{Dir: m.path("src/demo")}, Nested: true, Containers: true}
			return m.loadAdmin().Enforce(p, m.subject(), plan.BackendSystemd)
		}
		m.demo(`use = ["docker"]`)
		m.admin = "ceiling \"c\" {\n" + line + "\n}"
		if p := m.merged(Run{}); p.UserNamespaces() || len(p.LeftOut) != 1 {
			t.Errorf("under %s, the preset gives %v and leaves out %v", line, p.Containers, p.LeftOut)
		}
		_, err := m.merge(Run{Containers: true})
		wantError(t, err, fail.Denied, "--containers asks for it", "admin.hcl:2 sets "+line)
		_, err = forged()
		wantError(t, err, fail.Denied, `containers "true" is above the ceiling`)

		m.admin = "ceiling \"c\" {\nenforce = false\n" + line + "\n}"
		wouldRefuse, err := forged()
		if p := m.merged(Run{}); err != nil || len(wouldRefuse) == 0 || !p.Containers.Value || len(p.WouldRefuse) != 1 {
			t.Errorf("on trial, %s gives %v, %v, %v", line, err, wouldRefuse, p.WouldRefuse)
		}
	}
}

func TestWithinExemptsOnlyWhatContainersNeed(t *testing.T) {
	m := newMachine(t)
	state := m.path(".local/state/sbx/projects")
	enforce := func(filesystem string, containers bool, mount plan.Mount) error {
		m.admin = "ceiling \"c\" {\nfilesystem {\nwithin = [\"~/src\"]\n" + filesystem + "\n}\n}"
		project := plan.Project{Key: "demo", Dir: m.path("src/demo")}
		p := &plan.Plan{Project: project, Nested: true, Containers: containers, Mounts: []plan.Mount{mount}}
		_, err := m.loadAdmin().Enforce(p, m.subject(), plan.BackendSystemd)
		return err
	}
	tun := plan.Mount{Kind: plan.Device, Source: plan.TunDevice, Target: plan.TunDevice}
	store := plan.Mount{Kind: plan.Write, Source: state + "/demo/containers", Target: plan.EngineStore}
	check(t, enforce("", true, tun))
	check(t, enforce(`deny = ["/var/lib/docker"]`, true, store))

	wantError(t, enforce("", false, tun), fail.Denied, "allows writes only")
	wantError(t, enforce(`deny = ["/dev/net"]`, true, tun), fail.Denied, "denies")
	for _, forged := range []plan.Mount{
		{Kind: plan.Device, Source: "/dev/kvm", Target: plan.TunDevice},
		{Kind: plan.Device, Source: "/dev/net", Target: "/dev/net"},
		{Kind: plan.Device, Source: plan.TunDevice, Target: plan.TunDevice, Layer: "/srv"},
		{Kind: plan.Write, Source: plan.TunDevice, Target: plan.TunDevice},
		{Kind: plan.Write, Source: "/srv", Target: plan.EngineStore},
		{Kind: plan.Write, Source: state + "/other/containers", Target: plan.EngineStore},
	} {
		wantError(t, enforce("", true, forged), fail.Denied, "allows writes only")
	}
}
