package console

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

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
