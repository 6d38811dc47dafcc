package gitpush

import (
	"fmt"
	"slices"
)

// ResultType is the media type of a Refusal.
const ResultType = "application/x-git-receive-pack-result"

const (
	flush = "0000"
	// The channels of side-band-64k.
	bandReport, bandMessage, bandError = 1, 2, 3
	// maxRef leaves room for a reason in the ref's packet.
	maxRef = maxPacket - 100
)

// Refusal returns the response with which git prints the message and rejects every ref. complete says whether all the
// commands were read. The result is nil if the client has not asked for any such response.
func (c *Commands) Refusal(message string, complete bool, refused func(ref string) bool) []byte {
	sideBand := slices.Contains(c.capabilities, "side-band-64k")
	reports := slices.Contains(c.capabilities, "report-status") || slices.Contains(c.capabilities, "report-status-v2")
	if !complete || !reports {
		if !sideBand {
			return nil
		}
		return append(onBand(nil, bandError, []byte(message)), flush...)
	}
	report := packet(nil, "unpack ok\n")
	for _, ref := range c.Refs {
		reason := "denied by the sandbox's policy"
		if !refused(ref) {
			reason = "not sent, because the sandbox's policy denies another part of this push"
		}
		report = packet(report, "ng "+ref[:min(len(ref), maxRef)]+" "+reason+"\n")
	}
	report = append(report, flush...)
	if !sideBand {
		return report
	}
	return append(onBand(onBand(nil, bandMessage, []byte(message)), bandReport, report), flush...)
}

func packet(out []byte, data string) []byte {
	return fmt.Appendf(out, "%04x%s", lengthSize+len(data), data)
}

func onBand(out []byte, band byte, data []byte) []byte {
	for part := range slices.Chunk(data, maxPacket-lengthSize-1) {
		out = packet(out, string(append([]byte{band}, part...)))
	}
	return out
}
