package plan

// RepoFile is a repository's own policy. It is protected wherever it lies, since any folder may be another project's.
const RepoFile = ".sbx.hcl"

// Guard says what the keeper watches in the project, as the user, from outside the sandbox.
type Guard struct {
	// Writable lists real paths on the host that the keeper writes to.
	Writable []string `cbor:"writable" json:"-"`
	// Hide and Protect are the policy's patterns, relative to the project's
	// directory. Reveal and Unprotect are the exceptions to them and to the defaults.
	Hide      []string `json:"hide"`
	Reveal    []string `json:"reveal"`
	Protect   []string `json:"protect"`
	Unprotect []string `json:"unprotect"`
	// AlwaysHide and AlwaysProtect come from ceilings, and know no exceptions.
	AlwaysHide    []string `json:"always_hide"`
	AlwaysProtect []string `json:"always_protect"`

	// Found is filled in by package review.
	Found Found `cbor:"found" json:"-"`
}

// Found is how things stood on the host when a run began. Its paths are real and absolute.
type Found struct {
	// Store has the project's layers. Without one, nothing is watched.
	Store string
	// Began is by the clock that stamps files, in nanoseconds.
	Began int64
	// Roots are the writable folders, the project first.
	Roots []string
	// Hidden and Held have a mount over them.
	Hidden, Held []string
	// Links are the symlinks on the way to those.
	Links []string
	// Absent are protected paths at which there was nothing.
	Absent []string
	// Checkouts have, or may get, a .git. GitDirs are the git folders that were seen.
	Checkouts, GitDirs []string
}
