package policies

import (
	"os"

	"sbx/internal/host/account"
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/policies/ceiling"
)

// ThisProcess returns the subject of the calling process, whose account is user.
func ThisProcess(user account.User) (Subject, error) {
	groups, err := os.Getgroups()
	who := Subject{Name: user.Name, Home: user.Home, UID: user.UID, Groups: []uint32{uint32(os.Getgid())}}
	for _, gid := range groups {
		who.Groups = append(who.Groups, uint32(gid))
	}
	return who, err
}

// Enforce checks an untrusted plan, which must have passed Validate, against the subject's ceilings, as
// ceiling.Set.Enforce describes. It always overwrites the plan's Bounds.
func (a *Admin) Enforce(p *plan.Plan, who Subject, backend string) (trial []plan.Prediction, err error) {
	ceilings, err := ceiling.Select(a.ceilings, who)
	if err != nil {
		return nil, err
	}
	if p.Bounds, err = a.bounds(ceilings, who); err != nil {
		return nil, err
	}
	return ceilings.Enforce(p, backend)
}

// Bounds returns what is enforced while one of the subject's sandboxes runs.
func (a *Admin) Bounds(who Subject) (plan.Bounds, error) {
	ceilings, err := ceiling.Select(a.ceilings, who)
	if err != nil {
		return plan.Bounds{}, err
	}
	return a.bounds(ceilings, who)
}

func (a *Admin) bounds(ceilings ceiling.Set, who Subject) (plan.Bounds, error) {
	bounds := plan.Bounds{
		Deny:     ceilings.Denied(),
		Network:  ceilings.NetworkBounds(),
		Proxy:    a.proxy.Value,
		NoProxy:  Values(a.noProxy),
		Digest:   a.digest,
		Ceilings: ceilings.Pack(),
	}
	managed, err := a.managedFor(who)
	for _, secret := range managed {
		bounds.Managed = append(bounds.Managed, secret.Planned())
	}
	return bounds, err
}

// Rebound is what a running sandbox is left with after the administrator's policy is reloaded.
type Rebound struct {
	Bounds plan.Bounds
	ceiling.HostAccess
}

// ReboundFunc applies one subject's ceilings to the network that a sandbox started with.
type ReboundFunc func(started plan.Network) Rebound

// ReboundFor selects the subject's ceilings, which may wait for the name service. The result never waits.
func (a *Admin) ReboundFor(who Subject) (ReboundFunc, error) {
	ceilings, err := ceiling.Select(a.ceilings, who)
	if err != nil {
		return nil, err
	}
	bounds, err := a.bounds(ceilings, who)
	if err != nil {
		return nil, err
	}
	return func(started plan.Network) Rebound { return Rebound{bounds, ceilings.Restrict(started)} }, nil
}

// CheckHosts refuses hosts that a ceiling does not let the subject allow.
func (a *Admin) CheckHosts(who Subject, hosts []string) error {
	ceilings, err := ceiling.Select(a.ceilings, who)
	if err != nil {
		return err
	}
	checker := &ceiling.Checker{Set: ceilings}
	for _, typed := range hosts {
		host, err := ParseHost(typed)
		if err != nil {
			return err
		}
		checker.Host(setting.NewEntry("network.allow", setting.New(host, flagSource("sbxctl allow"))), host)
	}
	return checker.Err()
}

// Fit adapts a plan that mounts no project, such as doctor's, to what the subject's ceilings require of every plan.
func (a *Admin) Fit(p *plan.Plan, who Subject) error {
	ceilings, err := ceiling.Select(a.ceilings, who)
	if err != nil {
		return err
	}
	ceilings.Fit(p)
	return nil
}
