package git

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"

	"sbx/internal/workspace/safefs"
)

const sharedPrefix = "sharedindex."

var errNoSharedIndex = errors.New("the shared part of the split git index is missing")

// merge calls each for the entries of a split index whose shared index is in dir. The link extension holds the shared
// index's hash and two bitmaps: which of its entries are deleted, and which are replaced by the first entries of f.
// The other entries of f are additions.
func (f *indexFile) merge(a *safefs.Access, dir string, each func(IndexEntry)) error {
	if len(f.link) < f.hashSize {
		return errIndex
	}
	hash, bitmaps := f.link[:f.hashSize], f.link[f.hashSize:]
	if bytes.Equal(hash, make([]byte, f.hashSize)) {
		f.entries(each)
		return nil
	}
	path := dir + "/" + sharedPrefix + hex.EncodeToString(hash)
	if irregular(a, path) {
		return errForged
	}
	shared, err := loadIndex(a, path, f.hashSize)
	if safefs.Missing(err) {
		return errNoSharedIndex
	} else if err != nil {
		return err
	}
	base, own := shared.list(), f.list()
	deleted, bitmaps, deletedOK := readBitmap(bitmaps, len(base))
	replaced, _, replacedOK := readBitmap(bitmaps, len(base))
	// git finds the place of an addition by binary search, so its result depends on the order.
	if !deletedOK || !replacedOK || !strictlySorted(base) {
		return errForged
	}
	kept := base[:0]
	for i, entry := range base {
		if replaced[i] {
			if len(own) == 0 || len(own[0].Path) > 0 {
				return errIndex
			}
			own[0].Path = entry.Path
			entry, own = own[0], own[1:]
		}
		if !deleted[i] {
			kept = append(kept, entry)
		}
	}
	if !strictlySorted(kept) || !strictlySorted(own) {
		return errForged
	}
	mergeSorted(kept, own, each)
	return nil
}

// mergeSorted interleaves two lists. An addition replaces the same stage of its path, and one at stage 0 all stages.
func mergeSorted(kept, added []IndexEntry, each func(IndexEntry)) {
	for _, entry := range added {
		for len(kept) > 0 && compareEntries(kept[0], entry) < 0 {
			each(kept[0])
			kept = kept[1:]
		}
		same := len(kept) > 0 && compareEntries(kept[0], entry) == 0
		if same {
			kept = kept[1:]
		}
		for !same && entry.Stage == 0 && len(kept) > 0 && bytes.Equal(kept[0].Path, entry.Path) {
			kept = kept[1:]
		}
		each(entry)
	}
	for _, entry := range kept {
		each(entry)
	}
}

func (f *indexFile) list() []IndexEntry {
	list := make([]IndexEntry, 0, f.count)
	f.entries(func(entry IndexEntry) {
		entry.Path = slices.Clone(entry.Path)
		list = append(list, entry)
	})
	return list
}

func compareEntries(a, b IndexEntry) int {
	return cmp.Or(bytes.Compare(a.Path, b.Path), cmp.Compare(a.Stage, b.Stage))
}

func strictlySorted(entries []IndexEntry) bool {
	for i := 1; i < len(entries); i++ {
		if compareEntries(entries[i-1], entries[i]) >= 0 {
			return false
		}
	}
	return true
}

// readBitmap decodes the EWAH bitmap at the start of data, in which no bit from size on may be set.
//
// After two 32-bit counts come 64-bit words. A marker word holds a bit, the number of words that repeat this bit, and
// the number of literal words that follow the marker. The position of the last marker ends the bitmap.
func readBitmap(data []byte, size int) (bits []bool, rest []byte, ok bool) {
	if len(data) < 12 || uint64(binary.BigEndian.Uint32(data[4:])) > uint64(len(data)-12)/8 {
		return nil, nil, false
	}
	end := 8 + 8*int(binary.BigEndian.Uint32(data[4:]))
	bits = make([]bool, size)
	var position, literals uint64
	for chunk := range slices.Chunk(data[8:end], 8) {
		word := binary.BigEndian.Uint64(chunk)
		pattern, length := word, uint64(64)
		if literals > 0 {
			literals--
		} else {
			pattern, length, literals = -(word & 1), 64*(word>>1&0xffffffff), word>>33
		}
		for i := uint64(0); pattern != 0 && i < length; i++ {
			if pattern>>(i%64)&1 == 0 {
				continue
			}
			if position+i >= uint64(size) {
				return nil, nil, false
			}
			bits[position+i] = true
		}
		position = min(position+length, uint64(size))
	}
	return bits, data[end+4:], literals == 0
}
