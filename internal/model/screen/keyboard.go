package screen

import "fmt"

// keyboard is the stack of flags of kitty's keyboard protocol.
type keyboard struct {
	// flags[depth] is in effect. The entries above it are 0, so that keyboards can be compared.
	flags [16]int
	depth int
}

// push drops the oldest entry of a full stack.
func (k *keyboard) push(flags int) {
	if k.depth == len(k.flags)-1 {
		copy(k.flags[:], k.flags[1:])
	} else {
		k.depth++
	}
	k.flags[k.depth] = flags
}

func (k *keyboard) pop(count int) {
	kept := max(k.depth+1-count, 0)
	clear(k.flags[kept:])
	k.depth = max(kept-1, 0)
}

func (k *keyboard) set(flags, how int) {
	const add, remove = 2, 3
	switch how {
	case add:
		k.flags[k.depth] |= flags
	case remove:
		k.flags[k.depth] &^= flags
	default:
		k.flags[k.depth] = flags
	}
}

func (k *keyboard) appendChange(out []byte, want keyboard) []byte {
	if *k == want {
		return out
	}
	if k.depth > 0 {
		out = fmt.Appendf(out, "\x1b[<%du", k.depth)
	}
	if k.flags[0] != want.flags[0] {
		out = fmt.Appendf(out, "\x1b[=%d;1u", want.flags[0])
	}
	for _, flags := range want.flags[1 : want.depth+1] {
		out = fmt.Appendf(out, "\x1b[>%du", flags)
	}
	return out
}
