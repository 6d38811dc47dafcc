package gateway

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"

	"sbx/internal/model/plan"
)

// The pool's file is a row of slots. The first holds poolVersion and the last slot that was given
// out. Each other holds a name, padded with zeros, whose address is the slot's number in plan.Pool.
const (
	poolVersion = 1
	slotSize    = 256
	poolSlots   = 1 << 14
)

// pool gives each name an address of its own. When it runs out, the oldest is used again;
// that opens nothing, since a connection is judged by the name that its address has then.
type pool struct {
	first [4]byte

	mu     sync.Mutex
	names  map[uint16]string
	slots  map[string]uint16
	last   uint16
	memory *os.File
}

func newPool() *pool {
	return &pool{first: netip.MustParsePrefix(plan.Pool).Addr().As4(), names: map[uint16]string{}, slots: map[string]uint16{}}
}

// restore reads what an earlier gateway left in the file, and keeps the file up to date from now on.
func (p *pool) restore(memory *os.File) error {
	data, err := io.ReadAll(io.NewSectionReader(memory, 0, poolSlots*slotSize))
	p.memory = memory
	if err != nil || len(data) < slotSize {
		return err
	}
	if data[0] != poolVersion {
		return fmt.Errorf("its format is %d, not %d", data[0], poolVersion)
	}
	p.last = binary.BigEndian.Uint16(data[1:])
	for slot := 1; (slot+1)*slotSize <= len(data); slot++ {
		if name := string(bytes.TrimRight(data[slot*slotSize:][:slotSize], "\x00")); name != "" {
			p.names[uint16(slot)], p.slots[name] = name, uint16(slot)
		}
	}
	return nil
}

func (p *pool) address(name string) [4]byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	slot, known := p.slots[name]
	if !known {
		slot = p.last%(poolSlots-1) + 1
		delete(p.slots, p.names[slot])
		p.names[slot], p.slots[name], p.last = name, slot, slot
		p.save(slot, name)
	}
	addr := p.first
	binary.BigEndian.PutUint16(addr[2:], slot)
	return addr
}

// save ignores errors: their cost is a failed connection after a restart.
func (p *pool) save(slot uint16, name string) {
	var padded [slotSize]byte
	copy(padded[:], name)
	_, _ = p.memory.WriteAt(binary.BigEndian.AppendUint16([]byte{poolVersion}, slot), 0)
	_, _ = p.memory.WriteAt(padded[:], int64(slot)*slotSize)
}

// name returns the name that has the address, if any.
func (p *pool) name(addr netip.Addr) string {
	octets := addr.AsSlice()
	if !addr.Is4() || !bytes.Equal(octets[:2], p.first[:2]) {
		return ""
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.names[binary.BigEndian.Uint16(octets[2:])]
}
