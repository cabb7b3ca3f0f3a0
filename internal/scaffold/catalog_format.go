package scaffold

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"

	"github.com/hashicorp/go-getter"

	"furrow/internal/source"
)

// A record is a module as Terragrunt's catalog --format=jsonl has it.
type record struct {
	Kind            Kind     `json:"kind"`
	Title           string   `json:"title"`
	Description     string   `json:"description,omitempty"`
	Source          string   `json:"source"`
	Dir             string   `json:"dir,omitempty"`
	Version         string   `json:"version,omitempty"`
	ComponentSource string   `json:"component_source"`
	Tags            []string `json:"tags,omitempty"`
	Doc             string   `json:"doc,omitempty"`
}

func (m Module) record() record {
	address := source.Redact(m.Source)
	root, dir := getter.SourceDirSubdir(address)
	_, rawQuery, _ := strings.Cut(root, "?")
	query, _ := url.ParseQuery(rawQuery) // the source has been fetched, so it is well-formed
	return record{
		Kind: m.Kind, Tags: m.Tags, Title: m.Title, Description: m.Description, Source: root, Dir: dir,
		Version: cmp.Or(query.Get("ref"), query.Get("version"), query.Get("tag")), ComponentSource: address, Doc: m.Readme,
	}
}

// WriteJSONLines writes one JSON object for each module.
func WriteJSONLines(w io.Writer, modules []Module) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for _, m := range modules {
		if err := encoder.Encode(m.record()); err != nil {
			return err
		}
	}
	return nil
}

// WriteMarkdown writes a page with a section for each module. What the modules say of themselves stays text.
func WriteMarkdown(w io.Writer, modules []Module) error {
	var page strings.Builder
	page.WriteString("# Catalog\n")
	for _, m := range modules {
		r := m.record()
		fmt.Fprintf(&page, "\n## %s\n\n", markdownText(r.Title))
		if r.Description != "" {
			page.WriteString(markdownText(r.Description) + "\n\n")
		}
		page.WriteString("| Field | Value |\n| --- | --- |\n")
		for _, row := range [][2]string{
			{"Kind", string(r.Kind)}, {"Source", r.Source}, {"Directory", r.Dir}, {"Version", r.Version}, {"Component source", r.ComponentSource},
			{"Tags", strings.Join(r.Tags, ", ")},
		} {
			if row[1] != "" {
				ticks := longerThanAnyTicks(row[1], 1)
				fmt.Fprintf(&page, "| %s | %s%s%[2]s |\n", row[0], ticks, strings.NewReplacer("|", `\|`, "\n", " ").Replace(row[1]))
			}
		}
		if r.Doc != "" {
			fmt.Fprintf(&page, "\n%smarkdown\n%s\n%[1]s\n", longerThanAnyTicks(r.Doc, 3), strings.TrimRight(r.Doc, "\n"))
		}
	}
	fmt.Fprintf(&page, "\nEntries found: %d.\n", len(modules))
	_, err := io.WriteString(w, printable(page.String()))
	return err
}

var markdownSyntax = regexp.MustCompile("[][\\\\`*_<>#|&~]")

func markdownText(text string) string {
	return markdownSyntax.ReplaceAllString(strings.Join(strings.Fields(text), " "), `\$0`)
}

// longerThanAnyTicks returns at least least backticks, and more than text has in a row.
func longerThanAnyTicks(text string, least int) string {
	ticks := strings.Repeat("`", least)
	for strings.Contains(text, ticks) {
		ticks += "`"
	}
	return ticks
}
