package planner

import (
	"fmt"
	"path/filepath"
	"sync"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/policies"
)

// Located is a project that has been found.
type Located struct {
	// Project has the real path of the directory, if that exists.
	Project plan.Project
	// Defined is the project as Catalog knows it.
	Defined policies.Project
	Catalog *policies.Catalog

	request Request
	host    *host
	// pathVariables holds the names of the variables that paths in the policy have started with.
	pathVariables sync.Map
	// dirErr says why dir cannot be used. That prevents a start, but not `secret` or `forget`.
	dirErr           error
	dir, home, state resolved
	// id is that of the sandbox which is being planned.
	id string
	// remarks are notes on how the project was found.
	remarks []string

	// ownRepo is the repository of the project's own directory, if dir is in another worktree of that.
	ownRepo repository
	// otherCheckouts lists the folders that are kept from a run outside the project's own directory.
	otherCheckouts []string
	// tree is the worktree of --worktree. removable says that sbx has made it, and created that this start has. Then
	// filters lists git's filters.
	tree               *plan.Worktree
	removable, created bool
	filters            []string
}

// Locate finds the project of a request. It creates nothing.
func Locate(req Request) (*Located, error) { return locate(req, paths.AdminPolicy) }

// loadCatalog returns a Located that has only its Catalog.
func loadCatalog(req Request, adminDir string) (*Located, error) {
	admin, err := policies.LoadAdmin(adminDir)
	if err != nil {
		return nil, err
	}
	l := &Located{request: req, id: plan.NewID()}
	getenv := func(name string) string {
		l.pathVariables.Store(name, true)
		return req.getenv(name)
	}
	caller := policies.Caller{Places: req.Places, Cwd: req.Cwd, Getenv: getenv, Subject: req.subject}
	l.Catalog, err = policies.Load(admin.Enforcing(req.enforcing), caller)
	return l, err
}

func locate(req Request, adminDir string) (*Located, error) {
	l, err := loadCatalog(req, adminDir)
	if err != nil {
		return nil, err
	}
	defined, err := l.Catalog.Find(req.Project)
	if err != nil {
		return nil, err
	}
	if err := l.resolvePlaces(req.Places); err != nil {
		return nil, err
	}
	l.settle(defined)
	l.adoptWorktree()
	if req.Dir != "" {
		err = l.useDir(req.Dir)
	}
	return l, err
}

func (l *Located) resolvePlaces(places paths.User) (err error) {
	if l.host, err = newHost(places); err != nil {
		return err
	}
	if l.home, err = l.host.resolve(places.Home); err != nil {
		return fmt.Errorf("cannot use your home: %w", err)
	}
	if l.state, err = l.host.resolve(places.State); err != nil {
		return fmt.Errorf("cannot use sbx's state folder: %w", err)
	}
	l.host.homes = filepath.Join(l.state.real, "projects")
	return nil
}

func (r *Request) subject() (policies.Subject, error) {
	user, err := r.User()
	if err != nil {
		return policies.Subject{}, err
	}
	return policies.ThisProcess(user)
}

// checkDir rejects a directory that cannot be a project's.
func (l *Located) checkDir() error {
	refuse := func(why string) *fail.Error {
		return refusal(l.Defined.Origin, "the project's directory %s %s", l.Defined.Dir, why)
	}
	switch {
	case l.dirErr != nil:
		return cite(l.dirErr, l.Defined.Origin)
	case !l.dir.exists:
		return refuse("does not exist").WithHint("create it, or correct dir")
	case !l.dir.mode.IsDir():
		return refuse("is not a directory").WithHint("name the folder that holds the project")
	case l.dir.real == "/":
		return refuse("is the root of the file system, so the sandbox could change all your files").
			WithHint("name the folder of one project")
	case plan.Under(l.home.real, l.dir.real):
		return refuse("is your home or holds it, so the sandbox would get your keys and every other project").
			WithHint("name the folder of one project")
	}
	return nil
}
