package plan

// RepoFile is a repository's own policy. It is protected in every folder, because any folder may be
// another project.
const RepoFile = ".sbx.hcl"

// Guard says what the supervisor watches in the project, as the user, from outside the sandbox.
type Guard struct {
	// Writable lists real paths on the host that the supervisor writes to.
	Writable []string `cbor:"writable" json:"-"`
	// Hide and Protect are the policy's patterns, relative to the project's
	// directory. Reveal and Unprotect are the exceptions to them and to the defaults.
	Hide      []string `json:"hide"`
	Reveal    []string `json:"reveal"`
	Protect   []string `json:"protect"`
	Unprotect []string `json:"unprotect"`
	// AlwaysHide and AlwaysProtect come from ceilings, and have no exceptions.
	AlwaysHide    []string `json:"always_hide"`
	AlwaysProtect []string `json:"always_protect"`

	// Found is filled in by package review.
	Found Found `cbor:"found" json:"-"`
}

// Found is the state of the host's files when a run began. Its paths are real and absolute.
type Found struct {
	// Store is the folder of the project's layers. Without one, nothing is watched.
	Store string
	// Began is the start time in nanoseconds, from the clock that the kernel uses for file timestamps.
	Began int64
	// Roots are the writable folders, the project first.
	Roots []string
	// Hidden and Held have a mount over them.
	Hidden, Held []string
	// Links are the symlinks that lead to those.
	Links []string
	// Absent are protected paths that did not exist.
	Absent []string
	// Checkouts have, or may get, a .git. GitDirs are the git folders that were seen.
	Checkouts, GitDirs []string
}
