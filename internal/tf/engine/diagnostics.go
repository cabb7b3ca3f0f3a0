package engine

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// Diagnostic is one error that the engine printed.
type Diagnostic struct {
	Summary string
	Detail  string // on one line
	File    string // from the working directory, with slashes; empty if the error has no place
	Line    int
	Address string // of the instance that it concerns, if any
}

var place = regexp.MustCompile(`^on (.+?) line (\d+)[,:]`)

// parseDiagnostics finds the errors in an engine's output: the text of its standard error, or its standard output under -json.
func parseDiagnostics(output string) (found []Diagnostic) {
	open := false // the last diagnostic's text goes on
	for line := range strings.Lines(WithoutColor(output)) {
		if diagnostic, ok := jsonDiagnostic(line); ok {
			found, open = append(found, diagnostic), false
			continue
		}
		line = strings.TrimRight(strings.TrimPrefix(line, "│ "), "\r\n")
		if summary, ok := strings.CutPrefix(line, "Error: "); ok {
			found, open = append(found, Diagnostic{Summary: summary}), true
		} else if open = open && !strings.HasPrefix(line, "Warning: "); open {
			found[len(found)-1].add(strings.Trim(line, " │╷╵"))
		}
	}
	return found
}

func (d *Diagnostic) add(line string) {
	if found := place.FindStringSubmatch(line); found != nil && d.File == "" {
		d.File = strings.ReplaceAll(found[1], `\`, "/")
		d.Line, _ = strconv.Atoi(found[2])
	} else if address, ok := strings.CutPrefix(line, "with "); ok && d.File == "" && strings.HasSuffix(address, ",") {
		d.Address = strings.TrimSuffix(address, ",")
	} else if line != "" {
		d.Detail = strings.TrimPrefix(d.Detail+" "+line, " ")
	}
}

func jsonDiagnostic(line string) (Diagnostic, bool) {
	var message struct {
		Diagnostic struct {
			Severity, Summary, Detail, Address string
			Range                              struct {
				Filename string
				Start    struct{ Line int }
			}
		}
	}
	if !strings.HasPrefix(line, "{") || json.Unmarshal([]byte(line), &message) != nil {
		return Diagnostic{}, false
	}
	d := message.Diagnostic
	return Diagnostic{
		Summary: d.Summary, Detail: strings.Join(strings.Fields(d.Detail), " "),
		File: strings.ReplaceAll(d.Range.Filename, `\`, "/"), Line: d.Range.Start.Line, Address: d.Address,
	}, d.Severity == "error"
}

var colorCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// WithoutColor removes the colour codes from what an engine printed.
func WithoutColor(text string) string { return colorCode.ReplaceAllString(text, "") }
