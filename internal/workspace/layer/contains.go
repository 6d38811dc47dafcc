package layer

import (
	"bytes"
	"slices"
)

// maxEdits and maxSteps bound the work of comparing two versions, one of which a sandbox has written.
const (
	maxEdits = 10_000
	maxSteps = 100_000_000
)

// containsEdits reports whether the text later has every edit that leads from base to earlier. That is so if the
// shortest way from base to later can pass through earlier. In doubt, it says no.
func containsEdits(base, earlier, later []byte) bool {
	var lines [3][][]byte
	for i, text := range [][]byte{base, earlier, later} {
		if bytes.IndexByte(text, 0) >= 0 {
			return false
		}
		lines[i] = slices.Collect(bytes.Lines(text))
	}
	first, second, whole := distance(lines[0], lines[1]), distance(lines[1], lines[2]), distance(lines[0], lines[2])
	return min(first, second, whole) >= 0 && first+second == whole
}

// distance returns the least number of lines to remove and add that turns a into b, or -1 if that takes too long.
// It is Myers's algorithm. Unlike a diff program, it must not settle for a number that is nearly the least.
func distance(a, b [][]byte) int {
	if len(a) == 0 || len(b) == 0 {
		return len(a) + len(b)
	}
	// reached has, for each diagonal, how many lines of a the edits so far can get past.
	reached := make([]int, 2*maxEdits+3)
	steps := 0
	for edits := 0; edits <= maxEdits; edits++ {
		for diagonal := -edits; diagonal <= edits; diagonal += 2 {
			at := diagonal + maxEdits + 1
			x := reached[at-1] + 1
			if diagonal == -edits || diagonal != edits && reached[at-1] < reached[at+1] {
				x = reached[at+1]
			}
			for ; x < len(a) && x-diagonal < len(b) && bytes.Equal(a[x], b[x-diagonal]); x++ {
				steps++
			}
			if x >= len(a) && x-diagonal >= len(b) {
				return edits
			}
			if steps > maxSteps {
				return -1
			}
			reached[at] = x
		}
	}
	return -1
}
