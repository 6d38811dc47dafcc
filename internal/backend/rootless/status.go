package rootless

import (
	"sbx/internal/backend"
	"sbx/internal/model/record"
	"sbx/policies"
)

// Verified logs the result, and keeps it in the user's state folder.
func (b *Backend) Verified(v record.Verification) error {
	user, err := b.User()
	if err != nil {
		return err
	}
	v.User, v.UID, v.AdminDigest = user.Name, b.uid, policies.CurrentDigest()
	return b.store.Verified(v, backend.Rootless)
}

// Status counts no sandbox as behind, because no reload reaches a rootless one.
func (b *Backend) Status() (record.Status, error) {
	return record.Status{LastVerify: b.store.LastVerify(b.uid)}, nil
}
