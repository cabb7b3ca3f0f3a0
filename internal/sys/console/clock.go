package console

import (
	"strings"
	"time"
)

// clockLetters gives Go's layout for each letter of a time format. They are PHP's letters.
var clockLetters = map[rune]string{
	'Y': "2006", 'y': "06", 'm': "01", 'n': "1", 'M': "Jan", 'd': "02", 'j': "2", 'D': "Mon",
	'H': "15", 'h': "03", 'g': "3", 'A': "PM", 'a': "pm", 'i': "04", 's': "05", 'v': ".000", 'u': ".000000",
	'T': "MST", 'O': "-0700", 'P': "-07:00",
}

var clockPresets = map[string]string{
	"":             "15:04:05.000",
	"date-time":    time.DateTime,
	"date-only":    time.DateOnly,
	"time-only":    time.TimeOnly,
	"rfc3339":      time.RFC3339,
	"rfc3339-nano": time.RFC3339Nano,
}

func formatTime(t time.Time, format string) string {
	if layout, ok := clockPresets[format]; ok {
		return t.Format(layout)
	}
	var text strings.Builder
	for _, letter := range format {
		if layout, ok := clockLetters[letter]; ok {
			text.WriteString(strings.TrimPrefix(t.Format(layout), ".")) // Go has fractions only after a dot
		} else {
			text.WriteRune(letter)
		}
	}
	return text.String()
}
