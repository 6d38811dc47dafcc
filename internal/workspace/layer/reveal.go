package layer

import (
	"errors"
	"strconv"
	"strings"

	"sbx/internal/model/plan"
)

// reveal removes the layer's version of a path, so that a sandbox sees the host's. It must not be mounted.
func (o *Overlay) reveal(path string) (err error) {
	for i, source := range o.Sources() {
		top := o.path(strconv.Itoa(i), "upper")
		if plan.Under(source, path) {
			names, unreadable := o.access.Names(top)
			err = errors.Join(err, unreadable)
			for _, name := range names {
				err = errors.Join(err, o.access.RemoveAll(join(top, name)))
			}
		} else if plan.Under(path, source) {
			err = errors.Join(err, o.revealBelow(source, top, strings.TrimPrefix(path[len(source):], "/")))
		}
	}
	return errors.Join(err, o.access.RemoveAll(o.base(path)))
}

func (o *Overlay) revealBelow(dir, upper, rest string) error {
	name, rest, deeper := strings.Cut(rest, "/")
	dir, upper = join(dir, name), join(upper, name)
	if !deeper {
		return o.access.RemoveAll(upper)
	}
	held := o.access.Stat(upper)
	hides := held.Exists() && !held.IsDir() || o.isOpaque(upper)
	if hides && o.access.Stat(join(dir, rest)).Exists() {
		if err := o.hideOneByOne(dir, upper); err != nil {
			return err
		}
	}
	return o.revealBelow(dir, upper, rest)
}

// hideOneByOne turns an entry that hides all of the host's folder into a folder that hides each of its entries.
func (o *Overlay) hideOneByOne(dir, upper string) error {
	names, err := o.access.Names(dir)
	if err == nil && !o.access.Stat(upper).IsDir() {
		err = o.access.Put(dir, upper)
	}
	for _, name := range names {
		switch held := o.access.Stat(join(upper, name)); {
		case err != nil:
		case !held.Exists():
			err = o.access.Whiteout(join(upper, name))
		case held.IsDir():
			err = o.access.SetAttribute(join(upper, name), opaqueAttribute, "y")
		}
	}
	if err != nil || !o.isOpaque(upper) {
		return err
	}
	return o.access.SetAttribute(upper, opaqueAttribute, "")
}
