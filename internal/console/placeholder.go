package console

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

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

func (p *part) append(line []byte, e *entry) []byte {
	text := p.value(e)
	if text == "" {
		return line
	}
	if p.content != "" {
		text = p.content
	}
	if p.name == "msg" && (!e.color || p.color == "disable") {
		text = stripEscapes(text)
	}
	if p.escape {
		quoted := jsonText(text)
		text = quoted[1 : len(quoted)-1]
	}
	text = fit(changeCase(text, p.letterCase), p.width, p.align)
	color := p.colorOf(text, e)
	if color != "" {
		line = append(append(append(line, "\x1b[0;"...), color...), 'm')
	}
	line = append(append(append(line, p.prefix...), text...), p.suffix...)
	if color != "" || p.name == "msg" && strings.Contains(text, "\x1b[") {
		line = append(line, "\x1b[0m"...)
	}
	return line
}

func (p *part) value(e *entry) string {
	switch p.name {
	case "time":
		return formatTime(e.time, p.format)
	case "interval":
		return fmt.Sprintf("%04d", int(e.elapsed.Seconds()))
	case "level":
		return p.level(e)
	case "prefix":
		return p.unit(e)
	case "msg":
		if p.path == "relative" && !e.absPaths && e.engine == "" {
			return relativize(e.message, e.startDir)
		}
		return e.message
	case "tf-path", "tf-command", "tf-command-args":
		return p.engine(e)
	case "t":
		return "\t"
	case "n":
		return "\n"
	}
	return p.content
}

func (p *part) level(e *entry) string {
	style := styleOf(e.level)
	switch p.format {
	case "short":
		return style.short
	case "tiny":
		return style.tiny
	}
	return style.name
}

func (p *part) unit(e *entry) string {
	short := p.path == "short" || p.path == "short-relative"
	switch {
	case e.dir == "" || short && e.name == ".":
		return ""
	case p.path == "filename":
		return filepath.Base(e.dir)
	case p.path == "dir":
		return filepath.Dir(e.dir)
	case e.absPaths:
		return e.dir
	case p.path == "relative" && !strings.HasPrefix(e.name, ".") && !filepath.IsAbs(e.name):
		return "./" + e.name
	}
	return e.name
}

func (p *part) engine(e *entry) string {
	switch {
	case e.engine == "":
		return ""
	case p.name == "tf-path" && p.path == "dir":
		return filepath.Dir(e.engine)
	case p.name == "tf-path":
		return filepath.Base(e.engine)
	case len(e.engineArgs) == 0:
		return ""
	case p.name == "tf-command":
		return e.engineArgs[0]
	case p.format == "json":
		return jsonText(e.engineArgs)
	}
	return strings.Join(e.engineArgs, " ")
}

func jsonText[T string | []string](value T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings always encode
	return strings.TrimSuffix(text.String(), "\n")
}

func relative(base, dir string) string {
	name, err := filepath.Rel(base, dir)
	if err != nil {
		return dir
	}
	return filepath.ToSlash(name)
}

// relativize shortens the paths under dir that a message names.
func relativize(message, dir string) string {
	if len(dir) < 2 {
		return message
	}
	dir += string(filepath.Separator)
	var short strings.Builder
	for {
		before, after, found := strings.Cut(message, dir)
		short.WriteString(before)
		if !found {
			return short.String()
		}
		if before == "" || strings.ContainsRune(" \t\n\"'`([=", rune(before[len(before)-1])) {
			short.WriteString("." + string(filepath.Separator))
		} else { // the middle of another path, or of a URL
			short.WriteString(dir)
		}
		message = after
	}
}

func changeCase(text, letterCase string) string {
	switch letterCase {
	case "upper":
		return strings.ToUpper(text)
	case "lower":
		return strings.ToLower(text)
	case "capitalize":
		first, size := utf8.DecodeRuneInString(text)
		return string(unicode.ToUpper(first)) + text[size:]
	}
	return text
}

// fit cuts or pads text to a width. A width of 0 leaves it alone.
func fit(text string, width int, align string) string {
	if width == 0 {
		return text
	}
	text = stripEscapes(text)
	gap := width - utf8.RuneCountInString(text)
	if gap < 0 {
		return string([]rune(text)[:width])
	}
	left := 0
	switch align {
	case "right":
		left = gap
	case "center":
		left = gap / 2
	}
	return strings.Repeat(" ", left) + text + strings.Repeat(" ", gap-left)
}

// parseColor returns the parameters of a colour's escape sequence, or the name of a rule that chooses one.
func parseColor(name string) (string, error) {
	names := []string{"black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"}
	plain, light := strings.CutPrefix(name, "light-")
	if i := slices.Index(names, plain); i >= 0 && light {
		return strconv.Itoa(90 + i), nil
	} else if i >= 0 {
		return strconv.Itoa(30 + i), nil
	}
	if number, err := strconv.ParseUint(name, 10, 8); err == nil {
		return fmt.Sprintf("38;5;%d", number), nil
	}
	if name == "preset" || name == "gradient" || name == "disable" {
		return name, nil
	}
	return "", fmt.Errorf("unknown color %q: use %s, one of them after light-, 0 to 255, preset, gradient or disable",
		name, strings.Join(names, ", "))
}

func (p *part) colorOf(text string, e *entry) string {
	switch {
	case !e.color || p.color == "disable" || p.color == "preset" && p.name != "level":
		return ""
	case p.color == "preset":
		return styleOf(e.level).color
	case p.color == "gradient": // by content, so that a unit has the same colour in every run
		shades := [...]int{66, 67, 72, 73, 96, 97, 103, 108, 109, 132, 137, 139, 144, 146}
		return "38;5;" + strconv.Itoa(shades[crc32.ChecksumIEEE([]byte(text))%uint32(len(shades))])
	}
	return p.color
}

// stripEscapes removes ANSI control sequences, such as colours.
func stripEscapes(text string) string {
	before, after, found := strings.Cut(text, "\x1b[")
	if !found {
		return text
	}
	plain := make([]byte, 0, len(text))
	for ; found; before, after, found = strings.Cut(after, "\x1b[") {
		plain = append(plain, before...)
		after = strings.TrimLeft(after, "0123456789;:?")
		if after != "" && after[0] >= '@' && after[0] <= '~' {
			after = after[1:]
		}
	}
	return string(append(plain, before...))
}
