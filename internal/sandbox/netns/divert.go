package netns

import (
	"encoding/binary"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
)

// firewall is never closed, because closing a netfilter socket blocks for an RCU grace period.
var firewall *nftables.Conn

// divert redirects every TCP packet that is not for loopback to the outbound listener.
func divert(also6 bool) (err error) {
	firewall, err = nftables.New(nftables.AsLasting())
	if err == nil {
		addRule(nftables.TableFamilyIPv4, 16, []byte{127}, loopback4)
		if also6 {
			addRule(nftables.TableFamilyIPv6, 24, netip.IPv6Loopback().AsSlice(), netip.IPv6Loopback())
		}
		err = firewall.Flush()
	}
	if err != nil {
		return fail.New(fail.Failed, "cannot redirect the sandbox's connections to the gateway: %v", err).
			WithHint("the kernel needs nftables with tproxy: sudo modprobe nft_tproxy")
	}
	return nil
}

// addRule adds the tproxy rule. It skips packets whose destination address, which lies at that offset in the
// header, begins with the exempt bytes.
func addRule(family nftables.TableFamily, offset uint32, exempt []byte, to netip.Addr) {
	table := firewall.AddTable(&nftables.Table{Family: family, Name: "sbx"})
	chain := firewall.AddChain(&nftables.Chain{
		Table: table, Name: "gateway", Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityMangle,
	})
	firewall.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: uint32(len(exempt))},
		&expr.Cmp{Register: 1, Op: expr.CmpOpNeq, Data: exempt},
		&expr.Meta{Register: 1, Key: expr.MetaKeyL4PROTO},
		&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: []byte{unix.IPPROTO_TCP}},
		&expr.Immediate{Register: 1, Data: to.AsSlice()},
		&expr.Immediate{Register: 2, Data: binary.BigEndian.AppendUint16(nil, outboundPort)},
		&expr.TProxy{Family: byte(family), TableFamily: byte(family), RegAddr: 1, RegPort: 2},
	}})
}
