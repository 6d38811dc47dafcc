package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
)

// page is a manual page. Its body is Markdown, whose sections start with "## ".
type page struct {
	name    string
	section int
	summary string
	body    string
}

func allPages(root *cobra.Command) ([]page, error) {
	text := map[string]string{}
	sources := map[string]string{
		"sbxctl": "packaging/manual/sbxctl.md",
		"sbxd":   "packaging/manual/sbxd.md",
		"policy": "docs/policy.md",
	}
	for name, path := range sources {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		text[name] = string(content)
	}
	return append(commandPages(root, text["sbxctl"]),
		page{"sbxd", 8, "start sandboxes for coding agents as systemd services", text["sbxd"]},
		page{"sbx-policy", 5, "the language that says what a sandbox may reach", fromGuide(text["policy"])},
	), nil
}

func (p page) file() string { return fmt.Sprintf("%s.%d", p.name, p.section) }

func (p page) roff(version string) []byte {
	head := fmt.Sprintf("# %s %d %q \"sbx %s\" \"sbx manual\"\n\n## NAME\n\n%s - %s\n\n",
		strings.ToUpper(p.name), p.section, date().Format(time.DateOnly), version, p.name, p.summary)
	roff := string(md2man.Render([]byte(head + p.body)))
	// Turn justification off, since long paths and addresses cannot be broken.
	return []byte(strings.Replace(roff, "\n.SH", "\n.ds AD l\n.ad l\n.SH", 1))
}

// date honours SOURCE_DATE_EPOCH, to keep the package build reproducible.
func date() time.Time {
	if epoch, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64); err == nil {
		return time.Unix(epoch, 0).UTC()
	}
	return time.Now()
}

// fromGuide converts a page of docs/ to a manual page's body, so that the policy language is described only once.
func fromGuide(guide string) string {
	replace := func(pattern string, with func(string) string) {
		guide = regexp.MustCompile(pattern).ReplaceAllStringFunc(guide, with)
	}
	replace(`\A# .*`, func(string) string { return "## DESCRIPTION" })
	replace(`(?m)^## .*`, strings.ToUpper)
	replace(`(?m)(^\|.*\n){2,}`, tableAsList)
	guide = regexp.MustCompile(`\[([^]]+)\]\((#|[a-z]+\.md)[^)]*\)`).ReplaceAllString(guide, "$1")
	return guide + "\n## SEE ALSO\n\n**sbxctl**(1), **sbxd**(8), and the guides in /usr/share/doc/sbx.\n"
}

// tableAsList turns a table into a definition list, since a terminal is too narrow for the guides' tables.
func tableAsList(table string) string {
	cells := func(row string) []string { return strings.Split(strings.Trim(row, "| "), " | ") }
	rows := strings.Split(strings.TrimSpace(table), "\n")
	titles := cells(rows[0])
	var list strings.Builder
	for _, row := range rows[2:] {
		values := cells(row)
		var parts []string
		for i, value := range values[1:] {
			if len(titles) > 2 && i+1 < len(titles) {
				value = titles[i+1] + ": " + value
			}
			parts = append(parts, strings.TrimSuffix(value, "."))
		}
		fmt.Fprintf(&list, "%s\n: %s.\n\n", values[0], strings.Join(parts, ". "))
	}
	return list.String()
}
