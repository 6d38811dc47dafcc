package setting

import (
	"fmt"
	"strings"
	"time"

	"sbx/internal/model/text"
)

// Memory is the name of the one setting whose number is formatted as a size.
const Memory = "limits.memory"

// Entry is one value of a policy, formatted for display.
type Entry struct {
	// Setting is the block and the attribute, such as network.allow.
	Setting string `json:"setting"`
	Value   string `json:"value"`
	Source
}

// NewEntry formats a value of the named setting.
func NewEntry[T any](name string, v Value[T]) Entry {
	return Entry{name, format(name, v.Value), v.Source}
}

func format(name string, value any) string {
	switch v := value.(type) {
	case time.Duration:
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(v.String())
	case uint64:
		if name == Memory {
			return text.Size(v)
		}
	}
	return fmt.Sprint(value)
}

// AppendEntries appends an entry for each value that is set.
func AppendEntries[T any](entries []Entry, name string, values ...Value[T]) []Entry {
	for _, v := range values {
		if v.IsSet() {
			entries = append(entries, NewEntry(name, v))
		}
	}
	return entries
}

// Entries lists the limits that are set.
func (l Limits) Entries() []Entry {
	entries := AppendEntries(nil, Memory, l.Memory)
	entries = AppendEntries(entries, "limits.cpus", l.CPUs)
	entries = AppendEntries(entries, "limits.tasks", l.Tasks)
	return AppendEntries(entries, "limits.runtime", l.Runtime)
}

// QuoteList formats a list for use in a sentence, as in `"a", "b" or "c"`. It abbreviates a long list.
func QuoteList[T any](list []T, conjunction string) string {
	const maxShown = 12
	if len(list) == 0 {
		return "none"
	}
	var words []string
	for _, item := range list[:min(len(list), maxShown)] {
		words = append(words, fmt.Sprintf("%q", fmt.Sprint(item)))
	}
	if len(list) > maxShown {
		words = append(words, fmt.Sprintf("%d more", len(list)-maxShown))
	}
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
