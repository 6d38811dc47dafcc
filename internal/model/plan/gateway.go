package plan

// Gateway is what sbx-gateway reads from its standard input, as wire.Marshal writes it.
// It stays the same when the gateway is restarted.
type Gateway struct {
	ID      string
	Project string
	// User is the name of the sandbox's owner, for the journal.
	User string `cbor:",omitempty"`
	// Control is the path of the sandbox's control socket.
	Control   string
	Authority *Authority
	Keys      []Key
	// ManagedSealKey opens the values in Rules.Managed. Only sbxd sets it, and no other process of the user's gets it.
	ManagedSealKey *[32]byte `cbor:",omitempty"`
}

// Key is an injected secret. Its value is Value, or, if Credential is set, the content of the unit's
// credential with that name.
type Key struct {
	Secret
	Value      []byte
	Credential string
	// Former holds earlier values, which are only masked.
	Former [][]byte `cbor:"-"`
	// Managed is true for a key from Rules.Managed.
	Managed bool `cbor:"-"`
}

// RulesFile is the name of the file, in the gateway's working directory, that holds Rules.
const RulesFile = "rules"

// Rules is the part of a gateway's configuration that may change while it runs. The backend replaces the file
// by rename, and the gateway uses the new rules from its next decision on.
type Rules struct {
	Network Network
	Bounds  Bounds
	Reach   Reach
	// Answers holds the replies to questions, by the question's id.
	Answers map[string]Answer
	// Keys is empty in the rules of a sandbox that 0.1.1 started.
	Keys []LiveKey
	// Managed holds the secrets of Bounds.Managed with their values. Each replaces the one in Keys with its name.
	Managed []LiveKey `cbor:",omitempty"`
}

// Answer is the user's reply to a question of --ask.
type Answer string

// The answers. For AnswerRun the backend adds the host to Network.Allow as well.
const (
	AnswerOnce Answer = "once"
	AnswerRun  Answer = "run"
	AnswerDeny Answer = "deny"
)
