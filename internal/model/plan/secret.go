package plan

// Delivery is how a secret reaches the program that needs it.
type Delivery string

// The ways to deliver a secret.
const (
	AsEnv    Delivery = "env"
	AsFile   Delivery = "file"
	AsInject Delivery = "inject"
)

// DefaultKey takes the place of a project's key for the secrets of `secret set --default`.
const DefaultKey = "@default"

// SecretsDir holds, inside, the secrets that are delivered as files.
const SecretsDir = "/run/secrets"

// Secret names a stored value. The backend takes the project's value or else the
// default one, and refuses the start if there is neither.
type Secret struct {
	Name string   `json:"name"`
	As   Delivery `json:"as"`
	// Hosts, Header, Prefix and Placeholder are for AsInject. Each host is a rule
	// for hostrule.Parse; the secret does not by itself allow it.
	Hosts       []string `json:"hosts,omitempty"`
	Header      string   `json:"header,omitempty"`
	Prefix      string   `json:"prefix,omitempty"`
	Placeholder string   `json:"placeholder,omitempty"`
	Origin      Origin   `json:"origin"`
}

// Authority is a sandbox's own certificate authority, in DER. Key is PKCS #8.
type Authority struct {
	Certificate []byte
	Key         []byte
}
