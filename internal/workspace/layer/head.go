package layer

import (
	"maps"
	"slices"
	"strings"

	"sbx/internal/workspace/git"
)

// Head is what a checkout is on. Branch is "" if HEAD is detached, and Commit if the branch has none.
type Head struct{ Branch, Commit string }

// HeadOf returns what the HEAD among some refs is on.
func HeadOf(refs git.Refs) Head {
	branch, symbolic := strings.CutPrefix(refs["HEAD"], git.Symbolic)
	if !symbolic {
		branch = ""
	}
	return Head{branch, refs.Resolve("HEAD")}
}

// Heads has a checkout's HEAD at the start of the run, as the sandbox left it, and on the host now.
type Heads struct{ Base, Held, Host Head }

// checkoutRefs joins the refs of a repository and those of one of its worktrees.
func (o *Overlay) checkoutRefs(gitDir string, read func(gitDir string) git.Refs) git.Refs {
	refs := git.Refs{}
	if common := git.CommonDir(o.access, gitDir); common != gitDir {
		maps.Copy(refs, read(common))
		delete(refs, "HEAD")
	}
	maps.Copy(refs, read(gitDir))
	return refs
}

// HostRefs returns the refs that a checkout on the host sees. Those that cannot be read count as none.
func (o *Overlay) HostRefs(gitDir string) git.Refs {
	return o.checkoutRefs(gitDir, func(dir string) git.Refs {
		refs, _ := git.ReadRefs(git.OnDisk(o.access, dir))
		return refs
	})
}

// Heads compares the two sides of a checkout. What the user has done since shows through the layer, so it takes more
// than the layer's view to tell where the sandbox was.
func (o *Overlay) Heads(gitDir string) Heads {
	base, host := o.checkoutRefs(gitDir, o.baseRefs), o.HostRefs(gitDir)
	view := o.checkoutRefs(gitDir, o.viewRefs)
	heads := Heads{Base: HeadOf(base), Held: HeadOf(view), Host: HeadOf(host)}
	common := git.CommonDir(o.access, gitDir)
	moved := func(branch string) bool {
		own := view[branch] != host[branch] || o.has(common+"/"+branch)
		return strings.HasPrefix(branch, git.BranchPrefix) && view[branch] != base[branch] && view[branch] != "" && own
	}
	if o.has(gitDir+"/HEAD") || o.has(gitDir+"/"+git.TablesList) {
		if branch := heads.Held.Branch; heads.Held.Commit != "" && base[branch] != "" && !moved(branch) {
			heads.Held.Commit = base.Resolve(branch)
		}
		return heads
	}
	// The sandbox never switched, so it committed to whichever branch the user had checked out at the time.
	branches := []string{heads.Base.Branch, heads.Host.Branch}
	if last := o.lastLogged(gitDir); last != "" {
		branches = slices.DeleteFunc(slices.AppendSeq(branches, maps.Keys(view)), func(branch string) bool {
			return view[branch] != last
		})
	}
	heads.Held = heads.Base
	if i := slices.IndexFunc(branches, moved); i >= 0 {
		heads.Held = Head{branches[i], view.Resolve(branches[i])}
	}
	return heads
}

// has reports whether the layer has its own version of a file.
func (o *Overlay) has(path string) bool {
	upper := o.Upper(path)
	return upper != "" && o.access.Stat(upper).IsFile()
}

// lastLogged returns the commit to which the sandbox last moved HEAD, or "".
func (o *Overlay) lastLogged(gitDir string) string {
	if !o.has(gitDir + "/logs/HEAD") {
		return ""
	}
	log, _ := o.access.Read(o.Upper(gitDir+"/logs/HEAD"), git.MaxMergeSize) // then it tells nothing
	lines := strings.TrimSpace(string(log))
	if fields := strings.Fields(lines[strings.LastIndexByte(lines, '\n')+1:]); len(fields) > 1 {
		return fields[1]
	}
	return ""
}

// IsUsers reports whether the user has made or changed a file or folder on the host since the run began. What a killed
// apply has written does not count.
func (o *Overlay) IsUsers(path string) bool {
	entry := o.access.Stat(path)
	if entry.IsDir() && o.about[o.key(begunKey, path)] != "" || o.has(path) && o.access.Same(path, o.Upper(path)) {
		return false
	}
	return entry.Exists() && entry.ChangedSince(o.about.Int("began"))
}
