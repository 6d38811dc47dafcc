package record

import "sbx/internal/model/plan"

// Renewal says what a change of a stored secret means for one running sandbox.
type Renewal struct {
	Sandbox, Project string
	// Injected says that its gateway injects the secret, and so follows the change.
	Injected bool
	// Holds says how the old value was delivered into the sandbox, if it was.
	Holds plan.Delivery
	// From is the key under which the value that is now injected is stored. It is empty if there is none.
	From string
	// NoVariable says that the secret had no value at the start, so the sandbox has no placeholder for it.
	NoVariable bool
	// Problem says why the change may not have reached the sandbox.
	Problem string
}

// ManagedChange is the result of setting or removing a managed secret.
type ManagedChange struct {
	// Changed is false if the secret had that value already, or had none to remove.
	Changed bool
	// Sandboxes counts the running sandboxes that the secret is for.
	Sandboxes int
}

// StoredSecret names a value that a user has stored. Key is a project's, or plan.DefaultKey.
type StoredSecret struct{ Key, Name string }
