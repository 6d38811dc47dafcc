package policies

import "sbx/internal/host/paths"

// CurrentDigest identifies the administrator's policy as it is on disk now. One that does not load matches no run.
func CurrentDigest() string {
	admin, err := LoadAdmin(paths.AdminPolicy)
	if err != nil {
		return "broken"
	}
	return admin.Digest()
}
