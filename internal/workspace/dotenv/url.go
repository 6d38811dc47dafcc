package dotenv

import "strings"

// unknownHost stands for a registry that cannot be shown. Leaving the setting out would send requests for private
// packages to the public registry.
const unknownHost = Placeholder + ".invalid"

var (
	hostName    = pattern(`([A-Za-z\d][\w.-]*|\[[\da-f:]+\])(:\d{1,5})?`)
	registryURL = pattern(`((?:https?:)?//)(?:[^/?#]*@)?([^/?#@]*)((?:/@?[^/?#@]*)*)(?:[?#][^@]*)?`)
	// pathWord is a part of a name that a person chose, unlike a part of a token.
	pathWord  = pattern(`([a-z]{0,15}|([A-Z][a-z]{2,11}){1,3}|[A-Z]{1,4})\d{0,2}`)
	projectID = pattern(`\d{1,9}`)
)

// publicURL returns a registry's URL without its user part and query, and with a placeholder for each part of its path
// that could be a token.
func publicURL(url string) (public string, ok bool) {
	match := registryURL().FindStringSubmatch(url)
	if match == nil || !hostName().MatchString(match[2]) {
		return "https://" + unknownHost + "/", false
	}
	segments := strings.Split(match[3], "/")
	for i, segment := range segments {
		if tokenLike(segment) {
			segments[i] = Placeholder
		}
	}
	return match[1] + match[2] + strings.Join(segments, "/"), true
}

func tokenLike(segment string) bool {
	if projectID().MatchString(segment) {
		return false
	}
	separator := func(r rune) bool { return strings.ContainsRune("@._+-", r) }
	for word := range strings.FieldsFuncSeq(segment, separator) {
		if !pathWord().MatchString(word) {
			return true
		}
	}
	return len(segment) > 40
}
