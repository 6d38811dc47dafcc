package record

import "time"

// Status is a backend's part of `sbxctl status`.
type Status struct {
	// Behind counts the running sandboxes, of any user, whose network rules do not come from the administrator's
	// policy as it is now.
	Behind int
	// LastVerify is nil if there has been none.
	LastVerify *Verification
}

// Verification is the result of one `sbxctl verify`.
type Verification struct {
	Time    time.Time `json:"time"`
	OK      bool      `json:"ok"`
	Passed  int       `json:"passed"`
	Failed  int       `json:"failed"`
	Skipped int       `json:"skipped"`
	User    string    `json:"user"`
	UID     uint32    `json:"uid"`
	Backend string    `json:"backend"`
	// Release and AdminDigest identify what was verified.
	Release     string `json:"release"`
	AdminDigest string `json:"admin_digest"`
	// Project and Sandbox are only logged.
	Project string `cbor:"project" json:"-"`
	Sandbox string `cbor:"sandbox" json:"-"`
}

// Newer returns the later of two results, either of which may be nil.
func (v *Verification) Newer(other *Verification) *Verification {
	if v == nil || (other != nil && other.Time.After(v.Time)) {
		return other
	}
	return v
}
