package safefs

import (
	"sync"
	"sync/atomic"
)

// InParallel calls do for each number below count, from several goroutines. Each takes a run of neighbours, because
// the kernel lets only one at a time change a folder. Only the Access Plain is safe to use in do.
func InParallel(count, workers int, do func(i int)) {
	run := count/(8*workers) + 1
	var taken atomic.Int64
	var group sync.WaitGroup
	for range min(workers, count) {
		group.Go(func() {
			for end := int(taken.Add(int64(run))); end-run < count; end = int(taken.Add(int64(run))) {
				for i := end - run; i < min(end, count); i++ {
					do(i)
				}
			}
		})
	}
	group.Wait()
}

// RemoveLarge is RemoveAll for a tree that may be large. It removes many files at once, because a file system may wait
// for the disk to discard the blocks of each.
func (a *Access) RemoveLarge(path string) error {
	const workers, enough = 32, 1024
	parts := []string{path}
	for len(parts) > 0 && len(parts) < enough {
		var below []string
		for _, dir := range parts {
			names, _ := Plain.Names(dir) // RemoveAll deals with whatever is left
			for _, name := range names {
				below = append(below, dir+"/"+name)
			}
		}
		parts = below
	}
	InParallel(len(parts), workers, func(i int) { _ = Plain.RemoveAll(parts[i]) })
	return a.RemoveAll(path)
}
