package planner

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"

	"sbx/internal/model/text"
	"sbx/internal/workspace/rules"
)

const gitWrapperDir = generatedDir + "/git/bin"

// gitWrapper is a help and no part of the boundary. git has no setting or hook that could stop `git worktree add`
// before it has made its branch, without displacing the user's own hooks.
//
//go:embed git.sh
var gitWrapper string

// wrapGit makes `git worktree add` fail where its files would stay in the sandbox's own home or memory.
func (b *builder) wrapGit() error {
	if b.repo.common == "" {
		return nil
	}
	for _, dir := range filepath.SplitList(b.env["PATH"]) {
		if f := b.host.find(dir, "git"); f.isProgram() && b.visible(f.real) {
			b.generate(gitWrapperDir+"/git", fromGit, b.fillGitWrapper(dir+"/git"))
			b.env["PATH"] = gitWrapperDir + ":" + b.env["PATH"]
			break
		}
	}
	return nil
}

func (b *builder) fillGitWrapper(program string) []byte {
	var held string
	checkouts := b.dir.real + "/" + rules.Worktrees
	if rules.New(b.dir.real, b.plan.Guard).Protected(checkouts).Level > rules.Default {
		held = checkouts
	}
	message := []string{
		"sbx: the host could not use a worktree that is made there, so its work would be lost",
		fmt.Sprintf("hint: on the host, run `sbxctl start --worktree BRANCH %s COMMAND`", b.Defined.Argument()),
	}
	if b.ownRepo.common == "" {
		message = append(message, "  or make it in a folder of "+text.Line(b.dir.real))
	}
	return fmt.Appendf(nil, "#!/bin/sh\nsbx_git=%s sbx_held=%s sbx_key=%s sbx_message=%s\n%s", text.Shell(program),
		text.Shell(held), b.Project.Key, text.Shell(strings.Join(message, "\n")), gitWrapper)
}
