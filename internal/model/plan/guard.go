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

	// Outside holds the patterns that start outside the project, as absolute ones.
	Outside Patterns `cbor:"outside" json:"-"`
	// SecretFiles holds the real paths of the project's files that secrets were read from. They are hidden
	// as a .env file is.
	SecretFiles []string `cbor:"secret_files,omitempty" json:"-"`
	// GitConfigs lists the system's and the user's git configuration files, which may name hooks in the project.
	GitConfigs []string `cbor:"git_configs,omitempty" json:"-"`
	// Excludes is the path, inside, of the generated file that git reads its global ignore rules from.
	Excludes string `cbor:"excludes,omitempty" json:"-"`
	// Relayed lists the files in the writable folders to which the command's output goes.
	Relayed []Relayed `cbor:"relayed,omitempty" json:"-"`

	// Found is filled in by package monitor.
	Found Found `cbor:"found" json:"-"`
}

// Relayed identifies a file, and gives its path at the start.
type Relayed struct {
	Path          string
	Device, Inode uint64
}

// Found is the state of the host's files when a run began. Its paths are real and absolute.
type Found struct {
	// Store is the folder of the project's layers. Without one, nothing is watched.
	Store string
	// Began is the start time in nanoseconds, from the clock that the kernel uses for file timestamps.
	Began int64
	// Roots are the writable folders, the project first.
	Roots []string
	// Links are the symlinks that lead to hidden or protected paths.
	Links []string
	// Hidden are the hidden paths. Only a layer and a run's snapshots keep this list.
	Hidden []string `cbor:",omitempty"`
	// GitDirs are the git folders that were seen.
	GitDirs []string
	// Resumes names the layer of an earlier run, if this one continues in it.
	Resumes string `cbor:",omitempty"`
	// Held and Absent are protected paths. Only version 0.1.1 set them, and its layers still have them.
	Held, Absent []string `cbor:",omitempty"`
}

// Patterns is one set of the six lists that Guard describes.
type Patterns struct {
	Hide, Reveal, AlwaysHide, Protect, Unprotect, AlwaysProtect []string `cbor:",omitempty"`
}
