package importer

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sbx/internal/backend/store"
	"sbx/internal/model/plan"
	"sbx/internal/planner/settings"
	"sbx/policies"
	"sbx/policies/edit"
)

const authorization = "Authorization"

// secret is a secret block and its value.
type secret struct {
	policies.Secret
	value string
	// purpose is recorded with the name, so that a later import never stores another host's token under it.
	purpose string
	// inPolicy and isStored say which half the project has already.
	inPolicy, isStored bool
}

func (s secret) describe() string {
	if s.As == plan.AsInject {
		hosts := cmp.Or(strings.Join(s.Hosts, ", "), "the agent's provider")
		return fmt.Sprintf("%s: added to requests to %s; the sandbox sees a placeholder", s.Name, hosts)
	}
	return s.Name + ": not injected; the sandbox can read it"
}

// credential is a token or a password in the user's configuration.
type credential struct {
	// label says what it is for. The secret is named after it.
	label string
	value string
	// to is the server that gets it, in the header after the prefix. It is unset if that is not known.
	to             server
	header, prefix string
	// reference is how the tool's configuration refers to a variable NAME. It is empty if it cannot.
	reference string
}

// bearer describes a token for the Authorization header, or the secret half of Basic authentication.
func bearer(label, value string, to server) credential {
	return credential{label: label, value: value, to: to, header: authorization, prefix: plan.DefaultPrefix}
}

// canInject reports whether the gateway can add a key to the requests to a server.
func (im *Import) canInject(to server) bool {
	hasGateway := im.policy.Network.Mode.Value != plan.ModeHost
	return hasGateway && to.secure && to.Name != "" && to.Port != 80 && !to.isLoopback()
}

// protect returns the text that takes a credential's place in the sandbox's configuration. That is a placeholder if
// possible, else a reference to a variable, and else the credential itself.
func (it *Item) protect(c credential) (string, error) {
	if !plan.FitsHeader([]byte(c.value)) && c.header != "" {
		return "", fmt.Errorf("the credential for %s is blank or has a control character", c.to.rule())
	}
	if it.canInject(c.to) {
		block := policies.Secret{As: plan.AsInject, Hosts: []string{c.to.rule()}, Header: c.header, Prefix: c.prefix}
		name, err := it.addSecret(c, block)
		return plan.Placeholder(it.req.Project.Key, name, block.Hosts), err
	}
	if c.reference != "" {
		name, err := it.addSecret(c, policies.Secret{As: plan.AsEnv})
		return strings.ReplaceAll(c.reference, "NAME", name), err
	}
	block := policies.Secret{Name: variableName(c.label), As: plan.AsFile}
	if _, err := edit.Check(it.req.Catalog, it.req.Defined, edit.Additions{}, block); err != nil {
		return "", err
	}
	it.exposed = append(it.exposed, c.label)
	return c.value, nil
}

// protectHeader is protect for the whole value of a header. A scheme such as Bearer stays readable.
func (it *Item) protectHeader(c credential) (string, error) {
	if !it.canInject(c.to) {
		return it.protect(c)
	}
	scheme, rest, hasScheme := strings.Cut(strings.TrimSpace(c.value), " ")
	if pair, err := base64.StdEncoding.DecodeString(rest); err == nil && strings.EqualFold(scheme, "Basic") {
		encoded, err := it.protectPair(c.label, string(pair), c.to)
		return "Basic " + encoded, err
	}
	if hasScheme && schemeName().MatchString(scheme) {
		c.prefix = scheme + " "
		c.value = strings.TrimSpace(rest)
	}
	placeholder, err := it.protect(c)
	return c.prefix + placeholder, err
}

// protectPair protects USER:PASSWORD, and returns it in base64.
func (it *Item) protectPair(label, pair string, to server) (string, error) {
	user, password, _ := strings.Cut(pair, ":")
	user, password, err := it.protectLogin(label, user, password, to)
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password)), err
}

// protectLogin protects the password, or the user if that is the token.
func (it *Item) protectLogin(label, user, password string, to server) (_, _ string, err error) {
	if slices.Contains([]string{"", "x", "x-oauth-basic"}, password) {
		user, err = it.protect(bearer(label, user, to))
	} else {
		password, err = it.protect(bearer(label, password, to))
	}
	return user, password, err
}

// addSecret adds a block and its value, unless the project has them, and returns the secret's name.
func (it *Item) addSecret(c credential, block policies.Secret) (string, error) {
	s := secret{Secret: block, value: c.value, purpose: digest(fmt.Sprint(c.label, block.Hosts))}
	base := variableName(c.label)
	s.Name = base
	for n := 2; !it.mayUse(s); n++ {
		s.Name = fmt.Sprintf("%s_%d", base, n)
	}
	return s.Name, it.keepSecret(s)
}

// mayUse reports whether a secret's name is free, or is what an earlier import gave to the same purpose.
func (im *Import) mayUse(s secret) bool {
	if purpose, named := im.named[s.Name]; named {
		return purpose == s.purpose
	}
	if purpose := im.home.record[purposeKey(s.Name)]; purpose != "" {
		return purpose == s.purpose
	}
	block, inPolicy := im.block(s.Name)
	return !slices.Contains(im.req.Stored, s.Name) && (!inPolicy || sameDelivery(block, s.Secret))
}

func (im *Import) block(name string) (policies.Secret, bool) {
	at := slices.IndexFunc(im.policy.Secrets, func(s policies.Secret) bool { return s.Name == name })
	if at < 0 {
		return policies.Secret{}, false
	}
	return im.policy.Secrets[at], true
}

func sameDelivery(a, b policies.Secret) bool { return a.As == b.As && slices.Equal(a.Hosts, b.Hosts) }

// keepSecret adds what the project lacks of a secret. A block in the project is the user's, and stays as it is.
func (it *Item) keepSecret(s secret) error {
	if err := store.CheckSecret(it.req.Project.Key, s.Name, []byte(s.value)); err != nil {
		return fmt.Errorf("cannot store %s: %w", s.Name, err)
	}
	if block, found := it.block(s.Name); found && block.Layer == policies.LayerProject {
		s.Secret = block
		s.inPolicy = true
	}
	if !s.inPolicy {
		if err := it.checkGrant(edit.Additions{}, s.Secret); err != nil {
			return err
		}
	}
	it.named[s.Name] = s.purpose
	isCurrent := slices.Contains(it.req.Stored, s.Name) && it.home.record[it.valueKey(s.Name)] == s.digest()
	s.isStored = isCurrent || s.From != nil
	isListed := slices.ContainsFunc(it.secrets, func(other secret) bool { return other.Name == s.Name })
	if !isListed && (!s.inPolicy || !s.isStored) {
		it.secrets = append(it.secrets, s)
	}
	return nil
}

func (s secret) digest() string { return digest(s.purpose + s.value) }

func purposeKey(name string) string { return "secret " + name }

func (im *Import) valueKey(name string) string { return "value " + im.req.Start.Backend + " " + name }

// variableName turns a label such as "npm npm.example:8443" into NPM_NPM_EXAMPLE_8443.
func variableName(label string) string {
	const maxLength = 60
	name := strings.Trim(notAlphanumeric().ReplaceAllString(strings.ToUpper(label), "_"), "_")
	return name[:min(len(name), maxLength)]
}

var (
	notAlphanumeric = expression(`[^A-Z0-9]+`)
	schemeName      = expression(`^(?i:bearer|token|apikey|api-key|key|bot|sentry-bearer)$`)
	secretName      = expression(`(?i)token|secret|pass|pwd|key|auth|credential|cookie|dsn|(^|[_-])pat($|[_-])`)
	// plainValue is a boolean, a small number or a path.
	plainValue = expression(`^(?i:|true|false|\d{1,5}|[~.]?/[\w./ -]*\.\w+)$`)
	longWord   = expression(`[A-Za-z0-9]{16,}`)
)

// looksSecret reports whether a value, which has this name, may hold a credential.
func looksSecret(name, value string) bool {
	return !plainValue().MatchString(value) &&
		(secretName().MatchString(name) || settings.Redact(value) != value || hasOpaqueWord(value))
}

// hasOpaqueWord reports whether text has a long run of letters and digits, as a generated key does.
func hasOpaqueWord(text string) bool {
	return slices.ContainsFunc(longWord().FindAllString(text, -1), func(word string) bool {
		return strings.ContainsAny(word, "0123456789") && strings.Trim(word, "0123456789") != ""
	})
}

// expression is compiled on first use, so that other commands start no slower.
func expression(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}
