//go:build system

package live_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// environment makes commit ids depend only on what was done.
const environment = functions + `export GIT_{AUTHOR,COMMITTER}_DATE='1700000000 +0000' GIT_EDITOR=true
export GIT_ALLOW_PROTOCOL=file
`

// prepare creates ~/templates/$1 and its remotes. The branches add, change and delete protected files and folders, and
// origin is ahead of main. $2 has the flags for git init, and $3 is a last command.
//
// Here and in the steps, the versions of a file differ in size. Within one second git could otherwise mistake one for
// another, which docs/files.md lists as an exception.
const prepare = environment + `
remotes=~/remotes/$1
git init -q --template= $2 "$remotes/lib"; cd "$remotes/lib"; put 1 code; commit one; put 2 code; commit two
git init -q --template= $2 ~/templates/"$1"; cd ~/templates/"$1"; mkdir .git/hooks .git/info
git config maintenance.auto false
printf '%s\n' /trees /.env settings.local.json > .gitignore
put base README src/{a,b} .envrc .mcp.json .claude/{settings.json,commands/{a,b}.md} .husky/pre-commit
put MODE=base .env.development; chmod +x .husky/pre-commit
git submodule -q add "$remotes/lib" lib; commit base
git switch -qc adds
put add src/c .pre-commit-config.yaml .vscode/tasks.json .claude/hooks/deep/check.sh .husky/pre-push; commit adds
ln -s a.md .claude/commands/link.md; put add .mcp.json; commit 'adds more'
git switch -qc changes main
put modified src/a .envrc .claude/settings.json; put MODE=changes .env.development; commit changes
put modified .mcp.json .husky/pre-commit; git -C lib checkout -q HEAD~; commit 'changes more'
git switch -qc deletes main; git submodule -q update
git rm -qr .husky .envrc .claude/commands src/b; commit deletes
git switch -q main
put on-main README .claude/commands/a.md; commit main
put origin .pre-commit-config.yaml .claude/settings.json .husky/commit-msg src/b; commit origin
git clone -q --template= --bare . "$remotes/origin"; git reset -q --hard HEAD~
git remote add origin "$remotes/origin"; git update-ref refs/remotes/origin/main HEAD; git branch -qu origin/main
put local .claude/settings.local.json; put TOKEN=s3cret .env
git repack -qad; $3`

type format struct{ name, flags, command string }

var formats = []format{
	{name: "default"},
	{name: "reftable", flags: "--ref-format=reftable"},
	{name: "split-index", command: "git config core.splitIndex true"},
	{name: "sha256", flags: "--object-format=sha256"},
}

// words are what the placeholders of an operation stand for.
var words = map[string][]string{
	"BRANCH": {"main", "adds", "changes", "deletes"},
	"FILE": {
		"README", "src/a", "src/new", ".envrc", ".envrc", ".mcp.json", ".pre-commit-config.yaml", ".vscode/tasks.json",
		".claude/settings.json", ".claude/settings.json", ".claude/settings.local.json", ".claude/commands/a.md",
		".claude/agents/new.md", ".husky/pre-commit",
	},
	"FOLDER": {"src", ".claude/commands", ".husky", ".vscode"},
	// git mv cannot cross the edge of a private copy, which docs/files.md lists as an exception.
	"PAIR": {
		"src/a src/moved", ".envrc src/envrc", "src/b .mcp.json", "README .pre-commit-config.yaml", "src source",
		".claude/commands/a.md .claude/moved.md", ".claude/commands .claude/skills", ".husky/pre-commit .husky/moved",
	},
}

var (
	saves = []string{
		"put TEXT FILE", "put TEXT FILE", "vim TEXT FILE", "echo TEXT >> FILE", "sed -i 1iTEXT FILE",
		"put TEXT saved.tmp && mv saved.tmp FILE", "rm FILE", "mv FILE FILE", "chmod -x .husky/pre-commit",
		"put TEXT FILE && git add -A", "put TEXT FILE && git commit -qam TEXT", "put TEXT FILE FILE && commit TEXT",
		"git rm -q FILE", "git rm -qr FOLDER", "git mv PAIR",
	}
	moves = []string{
		"git switch -q BRANCH", "git switch -q BRANCH", "git switch -q BRANCH", "git switch -qc TEXT BRANCH",
		"git merge -q BRANCH", "git merge -q BRANCH", "git rebase -q BRANCH", "git rebase -q BRANCH",
		"git pull -q --no-rebase origin main", "git pull -q --rebase origin main", "git reset -q --hard BRANCH",
		"git cherry-pick BRANCH", "git restore --source BRANCH FILE", "git checkout -q BRANCH -- FOLDER",
		"git stash pop -q",
	}
	cleanups = []string{
		"git commit -qam TEXT", "git commit -qam TEXT", "git commit -qm TEXT", "commit TEXT", "git add -A",
		"git stash -q", "git stash -qu", "git reset -q --hard", "git restore .", "git restore FILE",
		"git restore --staged .", "git switch -qf BRANCH",
	}
	resolutions = []string{
		// These compare only times and inodes, which differ between the sides. docs/files.md lists the exception.
		"git status -s; git merge --abort || git rebase --abort || git cherry-pick --abort || git reset -q --merge",
		"git add -A && { git rebase --continue || git commit -qm TEXT; }",
		"git checkout -q --theirs . && git commit -qam TEXT",
		"git reset -q --hard",
	}
	repositories = []string{
		"git worktree add -q trees/a BRANCH", "git worktree add -q --detach trees/a BRANCH", "git worktree prune",
		"(cd trees/a && put TEXT .envrc && commit TEXT)", "git worktree remove --force trees/a",
		"git submodule -q update", "git submodule -q update --init", "(cd lib && put TEXT code && commit TEXT)",
		addSubmodule,
	}
)

const (
	addSubmodule = `git submodule -q add "$(git config submodule.lib.url)" second`
	// Only the host can write next to the project.
	addSibling = `git worktree add -q --detach "$PWD.trees/sibling" BRANCH`
)

// nextStep picks a command that has a fair chance to do something, given the last output of git status.
func nextStep(r *rand.Rand, number int, where side, status string) string {
	choices := [][]string{saves, saves, moves, moves, moves, repositories}
	switch {
	case strings.Contains(status, "\nu "):
		choices = [][]string{resolutions, resolutions, resolutions, saves}
	case strings.Contains(status, "\n1 "), strings.Contains(status, "\n2 "):
		choices = [][]string{saves, saves, cleanups, cleanups, cleanups, moves, moves, repositories}
	}
	step := pick(r, pick(r, choices))
	switch {
	case where == onHost && r.IntN(25) == 0:
		step = addSibling
	case strings.Contains(status, "\n# stash ") && r.IntN(4) == 0:
		step = "git stash pop -q"
	}
	for _, word := range []string{"BRANCH", "FILE", "FOLDER", "PAIR"} {
		for strings.Contains(step, word) {
			step = strings.Replace(step, word, pick(r, words[word]), 1)
		}
	}
	return strings.ReplaceAll(step, "TEXT", fmt.Sprint("step", number, strings.Repeat("x", 5+number)))
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// look prints what one side sees. It does not refresh the index, since that could hide a fault from the next step.
const look = `look() {
	git --no-optional-locks status --porcelain=v2 --branch --show-stash -uall --ignore-submodules="${1:-dirty}"
	local f lines
	shopt -s globstar nullglob
	for f in .envrc .mcp.json .env.development {.claude,.husky}/**; do
		if [[ -f $f ]]; then mapfile -t lines < "$f"; echo "$f: ${lines[*]}"; fi
	done
	for f in .git/worktrees/*/gitdir; do echo "$f"; done
}
`
