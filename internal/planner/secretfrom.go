package planner

import (
	"path/filepath"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/dotenv"
	"sbx/policies"
)

// deliverFrom reads a secret's value for this start, and delivers it. A dry run reads nothing and runs nothing.
func (b *builder) deliverFrom(secret policies.Secret) error {
	value, err := b.readFrom(secret)
	if err == nil && !b.req.DryRun {
		err = checkValue(secret, value)
	}
	switch {
	case err == nil:
		return b.deliver(secret, value)
	case !secret.From.Layer.Optional():
		return refusal(secret.From.Origin, "cannot read the secret %s from %s: %v", secret.Name, secret.From, err).
			WithHint("%s", fail.From(err).Hint)
	}
	b.note("left out the secret %s, because it cannot be read from %s: %v", secret.Name, secret.From, err)
	if secret.Exclusive && b.plan.Network.Mode == plan.ModeAllowlist { // other credentials are still refused
		b.plan.Network.Awaited = append(b.plan.Network.Awaited, b.planSecret(secret))
	}
	return nil
}

func (b *builder) readFrom(secret policies.Secret) ([]byte, error) {
	switch from := secret.From; {
	case from.Env != "":
		return b.readVariable(from.Env)
	case from.File != "":
		return b.readDotenv(secret)
	default:
		return b.readCommand(from.Command)
	}
}

func checkValue(secret policies.Secret, value []byte) error {
	var why string
	switch {
	case len(value) == 0:
		why = "the value is empty"
	case len(value) > plan.MaxSecretSize:
		why = "the value is over the limit of " + text.Size(plan.MaxSecretSize)
	case secret.As == plan.AsInject && !plan.FitsHeader(value):
		why = "the value is blank, or has a line break or another control character, so it cannot be sent in a header"
	default:
		return nil
	}
	return fail.New(fail.Failed, "%s", why).WithHint("make it give the value and nothing else")
}

func (b *builder) readVariable(name string) ([]byte, error) {
	value := b.req.getenv(name)
	switch {
	case b.req.DryRun:
		return nil, nil
	case b.req.OverBus:
		return nil, fail.New(fail.Failed, "a start over D-Bus does not have the caller's environment").
			WithHint("use `sbxctl start`, or from_file, from_command or a stored value in place of from_env")
	case value == "":
		return nil, fail.New(fail.Failed, "it is not set").WithHint("export %s before you run sbxctl", name)
	}
	return []byte(value), nil
}

func (b *builder) readDotenv(secret policies.Secret) ([]byte, error) {
	f, err := b.host.walk(secret.From.File)
	switch {
	case err != nil:
		return nil, fail.From(err).WithHint("correct from_file")
	case b.host.attackerControlled(f):
		return nil, plantedLinkError(f, "it leads through a symlink that a sandbox could have made")
	case f.isFile():
		b.hideSecretFile(f.real, secret.From.Source)
	}
	switch {
	case b.req.DryRun:
		return nil, nil
	case !f.isFile():
		return nil, fail.New(fail.Failed, "there is no such regular file").WithHint("create it, or correct from_file")
	}
	data, err := f.read()
	if err != nil {
		return nil, fail.From(err).WithHint("correct from_file")
	}
	value, err := dotenv.Value(data, secret.Name)
	switch {
	case err != nil:
		return nil, fail.From(err).WithHint("write the whole value in single quotes: %s='...'", secret.Name)
	case value == "" || plan.HasPlaceholder(value):
		return nil, fail.New(fail.Failed, "the file gives it no value").WithHint("add a line %s=... to it", secret.Name)
	}
	return []byte(value), nil
}

// hideSecretFile keeps the sandbox from reading a file of secrets, whatever it is called.
func (b *builder) hideSecretFile(path string, source policies.Source) {
	guard := &b.plan.Guard
	if rel, found := b.inOwnDir(path); found {
		b.hideSecretFile(filepath.Join(b.dir.real, rel), source)
	}
	if !plan.Under(path, b.dir.real) {
		hide := &b.policy.Filesystem.Hide
		*hide = append(*hide, policies.Text{Value: policies.EscapePattern(path), Source: source})
	} else if !slices.Contains(guard.SecretFiles, path) {
		guard.SecretFiles = append(guard.SecretFiles, path)
	}
}
