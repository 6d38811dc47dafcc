package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandPages returns a page for the command and for each of its subcommands.
// more is extra Markdown for the command's own page.
func commandPages(cmd *cobra.Command, more string) []page {
	var below []page
	var list strings.Builder
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			below = append(below, commandPages(sub, "")...)
			fmt.Fprintf(&list, "**%s**(1)\n: %s\n\n", pageName(sub), plain(sub.Short))
		}
	}
	usage := cmd.UseLine()
	seeAlso := "**sbx-policy**(5), **sbxd**(8)"
	if cmd.HasAvailableSubCommands() {
		usage = cmd.CommandPath() + " COMMAND"
	}
	if cmd.HasParent() {
		seeAlso = "**sbxctl**(1), " + seeAlso
	}
	body := section("SYNOPSIS", plain(usage)) +
		section("DESCRIPTION", plain(cmp.Or(cmd.Long, cmd.Short))) +
		section("COMMANDS", list.String()) +
		section("OPTIONS", options(cmd)) +
		section("EXAMPLES", verbatim(cmd.Example)) +
		more + section("SEE ALSO", seeAlso)
	return append([]page{{pageName(cmd), 1, plain(cmd.Short), body}}, below...)
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func section(title, body string) string {
	if body == "" {
		return ""
	}
	return "\n## " + title + "\n\n" + body + "\n\n"
}

func options(cmd *cobra.Command) string {
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	var list strings.Builder
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		if flag.Shorthand != "" {
			fmt.Fprintf(&list, "**-%s**, ", flag.Shorthand)
		}
		value, usage := pflag.UnquoteUsage(flag)
		fmt.Fprintf(&list, "**--%s** %s\n: %s\n\n", flag.Name, plain(value), plain(usage))
	})
	return list.String()
}

// plain keeps help text from being read as Markdown. A paragraph with indented lines keeps its layout.
func plain(text string) string {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "~", `\~`)
	paragraphs := strings.Split(text, "\n\n")
	for i, paragraph := range paragraphs {
		if strings.Contains("\n"+paragraph, "\n  ") {
			paragraphs[i] = verbatim(paragraph)
			continue
		}
		// Markdown escapes nothing between backticks.
		spans := strings.Split(paragraph, "`")
		for j := 0; j < len(spans); j += 2 {
			spans[j] = escape.Replace(spans[j])
		}
		paragraphs[i] = strings.Join(spans, "`")
	}
	return strings.Join(paragraphs, "\n\n")
}

func verbatim(text string) string {
	if text == "" {
		return ""
	}
	return "```\n" + text + "\n```"
}
