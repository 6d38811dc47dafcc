package planner

import (
	"fmt"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

// This file runs a project in another folder than its own: one that --dir names, or a worktree of its repository.

// Find is the catalog's Find, which also knows the worktrees of registered projects.
func Find(catalog *policies.Catalog, arg string) (policies.Project, error) {
	project, err := catalog.Find(arg)
	if err != nil || project.Registered || git.LinkedDir(git.Top(project.Dir)) == "" {
		return project, err
	}
	l := &Located{Catalog: catalog}
	if err := l.resolvePlaces(catalog.Places()); err != nil {
		return project, err
	}
	l.settle(project)
	l.adoptWorktree()
	return l.Defined, nil
}

// settle makes this the project, in the directory that it names.
func (l *Located) settle(project policies.Project) {
	l.Defined = project
	l.Project = plan.Project{Name: project.Name, Key: project.Key, Dir: project.Dir}
	if project.Main != "" {
		l.Project.Main = paths.Real(project.Main)
	}
	l.dir, l.dirErr = l.host.resolveGrant(project.Dir)
	if l.dirErr == nil {
		l.Project.Dir = l.dir.real
	}
}

// repositoryOf returns the repository that a start of the project in its own directory would mount, if any.
func (l *Located) repositoryOf(project policies.Project) (repo repository, dir string) {
	own := &Located{host: l.host, home: l.home}
	own.dir, own.dirErr = l.host.resolveGrant(project.OwnDir())
	if own.dirErr != nil || !own.dir.isDir() {
		return repository{}, ""
	}
	b := &builder{Located: own, earlier: l.host.history.keysOf(own.dir.real)}
	repo, genuine := b.findRepository()
	if repo.common == "" || !plan.Under(repo.common, own.dir.real) && !b.belongsTo(repo, genuine) {
		return repository{}, own.dir.real
	}
	return repo, own.dir.real
}

// isWorktreeOf reports whether the files of git say that top is a linked worktree of a repository.
func isWorktreeOf(top string, repo repository) bool {
	gitDir := git.LinkedDir(top)
	return gitDir != "" && git.CommonOfLinked(gitDir) == repo.common
}

// vouchesFor reports whether no sandbox can have made top look like a worktree of the repository.
func (l *Located) vouchesFor(top string, repo repository) bool {
	history := l.host.history
	return history.hasFact(fact{factWorktree, top, repo.common}) || !history.everWritable(top)
}

// adoptWorktree gives a path that no policy names to the registered project of which it is a worktree.
func (l *Located) adoptWorktree() {
	dir, top := l.dir.real, git.Top(l.dir.real)
	hasHome := func(dir string) bool {
		return safefs.Plain.Stat(l.host.homes + "/" + policies.Unregistered(dir).Key + "/home").Exists()
	}
	if l.Defined.Registered || top == "" || git.LinkedDir(top) == "" || hasHome(dir) || hasHome(top) {
		return
	}
	var names []string
	var nearest string
	var repo repository
	for _, project := range l.Catalog.Projects() {
		its, own := l.repositoryOf(project)
		there := top + strings.TrimPrefix(own, its.top)
		if !isWorktreeOf(top, its) || !plan.Under(dir, there) || len(there) < len(nearest) {
			continue
		}
		if there != nearest {
			names = nil
		}
		names, nearest, repo = append(names, project.Name), there, its
	}
	if len(names) == 0 {
		return
	}
	project, err := l.Catalog.Find(names[0])
	var why string
	switch {
	case len(names) > 1:
		why = "its repository is that of several projects: " + text.Names(names)
	case err != nil:
		why = fmt.Sprintf("the policy of %s has errors", names[0])
	case !l.vouchesFor(top, repo):
		why = fmt.Sprintf("a sandbox could have made it look like a worktree of %s", names[0])
	default:
		l.ownRepo = repo
		l.settle(project.In(nearest, top))
		return
	}
	l.remarks = append(l.remarks, fmt.Sprintf("%s gets no project's policy, because %s\n"+
		"hint: to give it one, run `sbxctl start --dir %s %s`", text.Line(top), why, text.Typed(nearest), names[0]))
}

// useDir is for --dir.
func (l *Located) useDir(arg string) error {
	dir, err := l.host.resolveGrant(l.Catalog.ArgumentPath(arg))
	switch {
	case err != nil:
		return err
	case !dir.isDir():
		return fail.New(fail.NotFound, "%s is not a directory", text.Line(arg)).
			WithHint("give --dir a folder that exists")
	}
	l.comeHome()
	if dir.real == l.Project.Dir {
		return nil
	}
	repo, own := l.repositoryOf(l.Defined)
	top := dir.real
	if above := git.Top(dir.real); above != "" && isWorktreeOf(above, repo) {
		l.ownRepo = repo
		if above+strings.TrimPrefix(own, repo.top) == dir.real {
			top = above
		}
	}
	l.settle(l.Defined.In(dir.real, top))
	l.Defined.Origin = plan.Origin{File: "--dir"}
	return nil
}

// comeHome undoes adoptWorktree.
func (l *Located) comeHome() {
	project := l.Defined
	project.Dir, project.Main, project.Top = project.OwnDir(), "", ""
	l.ownRepo, l.remarks = repository{}, nil
	l.settle(project)
}
