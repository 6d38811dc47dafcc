package plan

// Worktree is the git worktree that a run was started in by the name of its branch. Its paths are real.
type Worktree struct {
	// Top is its folder, and GitDir its git folder.
	Top, GitDir string
	// Checkout is the top of the project's own checkout, into which the branch is merged.
	Checkout string
}
