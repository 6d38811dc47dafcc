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

// The pool's file is an array of slots. Slot 0 holds poolVersion and the number of the slot that was assigned last.
// Every other slot holds a zero-padded name, whose address is the slot's number as an offset into plan.Pool.
const (
	poolVersion = 1
	slotSize    = 256
	poolSlots   = 1 << 14
)

// pool assigns each name its own address. When it runs out, it reuses the oldest. That is safe,
// because a connection is checked against the name that its address has at that time.
type pool struct {
	first [4]byte

	mu    sync.Mutex
	names map[uint16]string
	slots map[string]uint16
	last  uint16
	file  *os.File
}

func newPool() *pool {
	first := netip.MustParsePrefix(plan.Pool).Addr().As4()
	return &pool{first: first, names: map[uint16]string{}, slots: map[string]uint16{}}
}

// restore reads what an earlier gateway left in the file, and keeps the file up to date from now on.
func (p *pool) restore(file *os.File) error {
	data, err := io.ReadAll(io.NewSectionReader(file, 0, poolSlots*slotSize))
	p.file = file
	if err != nil || len(data) < slotSize {
		return err
	}
	if data[0] != poolVersion {
		return fmt.Errorf("unsupported format %d, expected %d", data[0], poolVersion)
	}
	p.last = binary.BigEndian.Uint16(data[1:])
	for slot := 1; (slot+1)*slotSize <= len(data); slot++ {
		if name := string(bytes.TrimRight(data[slot*slotSize:][:slotSize], "\x00")); name != "" {
			p.names[uint16(slot)] = name
			p.slots[name] = uint16(slot)
		}
	}
	return nil
}

// address returns the address of a name, and assigns one if it has none.
func (p *pool) address(name string) [4]byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	slot, known := p.slots[name]
	if !known {
		slot = p.last%(poolSlots-1) + 1
		delete(p.slots, p.names[slot])
		p.names[slot] = name
		p.slots[name] = slot
		p.last = slot
		p.save(slot, name)
	}
	addr := p.first
	binary.BigEndian.PutUint16(addr[2:], slot)
	return addr
}

// save ignores errors. At worst, a connection fails after the gateway restarts.
func (p *pool) save(slot uint16, name string) {
	var padded [slotSize]byte
	copy(padded[:], name)
	_, _ = p.file.WriteAt(binary.BigEndian.AppendUint16([]byte{poolVersion}, slot), 0)
	_, _ = p.file.WriteAt(padded[:], int64(slot)*slotSize)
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
