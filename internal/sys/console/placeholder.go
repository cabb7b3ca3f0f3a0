package console

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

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
