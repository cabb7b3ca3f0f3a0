package console

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Format lays out one line of the log.
type Format struct {
	name  string // of the preset; empty for a custom format
	parts []part
}

// part is literal text, or a placeholder with its options.
type part struct {
	name string // empty for text

	content, prefix, suffix string
	format, path            string
	letterCase, align       string
	color                   string
	width                   int
	escape                  bool
}

// The presets are written in the language of custom formats.
const (
	prettyLayout = `%time(color=light-black) %level(case=upper,width=6,color=preset) ` +
		`%prefix(path=short-relative,prefix=[,suffix='] ',color=gradient)%tf-path(suffix=': ',color=cyan)` +
		`%msg(path=relative)`
	bareLayout     = `%level(case=upper,width=4)[%interval] %msg%prefix(path=short,prefix='` + "\t" + ` prefix=[',suffix='] ')`
	keyValueLayout = `time=%time(format=rfc3339) level=%level%prefix(path=short-relative,prefix=' prefix=')` +
		`%tf-path(prefix=' tf-path=') msg=%msg(path=relative,color=disable)`
	jsonLayout = `{"time":"%time(format=rfc3339)", "level":"%level"` +
		`%prefix(path=short-relative,escape=json,prefix=', "working-dir":"',suffix='"')` +
		`%tf-path(escape=json,prefix=', "tf-path":"',suffix='"')` +
		`%tf-command-args(format=json,prefix=', "tf-command-args":')` +
		`, "msg":"%msg(path=relative,color=disable,escape=json)"}`
)

// Preset returns the format called pretty, bare, key-value or json.
func Preset(name string) (*Format, error) {
	layouts := map[string]string{
		"pretty": prettyLayout, "bare": bareLayout, "key-value": keyValueLayout, "json": jsonLayout,
	}
	layout, ok := layouts[name]
	if !ok {
		return nil, fmt.Errorf("unknown log format %q: use pretty, bare, key-value or json", name)
	}
	format, err := ParseFormat(layout)
	if err != nil {
		return nil, err
	}
	format.name = name
	return format, nil
}

func pretty() *Format {
	format, _ := Preset("pretty") // a test parses every preset
	return format
}

// placeholders has longer names before the names that they begin with.
var placeholders = []string{
	"tf-command-args", "tf-command", "tf-path", "interval", "prefix", "level", "time", "msg", "t", "n",
}

// ParseFormat reads a custom format: text, and placeholders such as %level(case=upper,width=6).
func ParseFormat(layout string) (*Format, error) {
	format := &Format{}
	for rest := layout; rest != ""; {
		text, after, found := strings.Cut(rest, "%")
		if text != "" {
			format.parts = append(format.parts, part{content: text})
		}
		if !found {
			break
		}
		next, after, err := parsePlaceholder(after)
		if err != nil {
			return nil, fmt.Errorf("log format %q: %w", layout, err)
		}
		format.parts, rest = append(format.parts, next), after
	}
	return format, nil
}

// parsePlaceholder reads what follows a percent sign.
func parsePlaceholder(src string) (p part, rest string, err error) {
	if rest, ok := strings.CutPrefix(src, "%"); ok {
		return part{content: "%"}, rest, nil
	}
	if i := slices.IndexFunc(placeholders, func(name string) bool { return strings.HasPrefix(src, name) }); i >= 0 {
		p.name = placeholders[i]
	}
	rest, hasOptions := strings.CutPrefix(src[len(p.name):], "(")
	if !hasOptions {
		if p.name == "" {
			return p, "", fmt.Errorf("unknown placeholder at %q: use %%%s, or %%%% for a percent sign",
				"%"+src, strings.Join(placeholders, ", %"))
		}
		return p, rest, nil
	}
	for {
		if after, ok := strings.CutPrefix(strings.TrimLeft(rest, " ,"), ")"); ok {
			return p, after, nil
		}
		var key, value string
		if key, value, rest, err = parseOption(strings.TrimLeft(rest, " ,")); err != nil {
			return p, "", err
		}
		if err := p.set(key, value); err != nil {
			return p, "", err
		}
	}
}

// parseOption reads key=value, up to the next comma or closing parenthesis that is outside quotes.
func parseOption(src string) (key, value, rest string, err error) {
	end := strings.IndexAny(src, "=,)")
	if end < 0 {
		return "", "", "", errors.New("a closing parenthesis is missing")
	}
	key = strings.TrimSpace(src[:end])
	if src[end] != '=' {
		return "", "", "", fmt.Errorf("option %q needs a value: write %s=VALUE", key, key)
	}
	rest = strings.TrimLeft(src[end+1:], " ")
	if rest != "" && (rest[0] == '\'' || rest[0] == '"') {
		value, rest, closed := strings.Cut(rest[1:], rest[:1])
		if !closed {
			return "", "", "", fmt.Errorf("the value of option %q has no closing quote", key)
		}
		return key, value, rest, nil
	}
	if end = strings.IndexAny(rest, ",)"); end < 0 {
		return "", "", "", errors.New("a closing parenthesis is missing")
	}
	return key, strings.TrimSpace(rest[:end]), rest[end:], nil
}

func (f *Format) append(line []byte, e *entry) []byte {
	for i := range f.parts {
		line = f.parts[i].append(line, e)
	}
	return line
}

// message returns the last part if it is the bare message. Only then can a line be shown before its end is known.
func (f *Format) message() (*part, bool) {
	if len(f.parts) == 0 {
		return nil, false
	}
	last := &f.parts[len(f.parts)-1]
	return last, last.name == "msg" && last.width == 0 && last.prefix+last.suffix+last.content == ""
}

// maxWidth bounds the width option, so that a slip of the finger cannot ask for gigabytes of padding.
const maxWidth = 10000

func (p *part) set(key, value string) error {
	choose := func(into *string, choices ...string) error {
		if !slices.Contains(choices, value) {
			return fmt.Errorf("option %s cannot be %q: use %s", key, value, strings.Join(choices, ", "))
		}
		*into = value
		return nil
	}
	switch key {
	case "content":
		p.content = value
	case "prefix":
		p.prefix = value
	case "suffix":
		p.suffix = value
	case "case":
		return choose(&p.letterCase, "upper", "lower", "capitalize")
	case "align":
		return choose(&p.align, "left", "center", "right")
	case "escape":
		p.escape = true
		return choose(new(string), "json")
	case "width":
		width, err := strconv.Atoi(value)
		if err != nil || width < 0 || width > maxWidth {
			return fmt.Errorf("option width cannot be %q: use a number up to %d", value, maxWidth)
		}
		p.width = width
	case "color":
		color, err := parseColor(value)
		p.color = color
		return err
	default:
		return p.setOwn(key, value, choose)
	}
	return nil
}

// setOwn sets an option that only some placeholders have.
func (p *part) setOwn(key, value string, choose func(*string, ...string) error) error {
	switch p.name + " " + key {
	case "time format":
		p.format = value
		return nil
	case "level format":
		return choose(&p.format, "full", "short", "tiny")
	case "tf-command-args format":
		return choose(&p.format, "json")
	case "prefix path", "tf-path path", "msg path":
		return choose(&p.path, "relative", "short-relative", "short", "filename", "dir")
	}
	return fmt.Errorf("%%%s has no option %q", p.name, key)
}
