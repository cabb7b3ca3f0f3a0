package plan

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// Failure is one error that the engine printed.
type Failure struct {
	Summary string
	Detail  string // on one line
	File    string // from the working directory, with slashes; empty if the error has no place
	Line    int
	Address string // of the instance that it concerns, if any
}

var place = regexp.MustCompile(`^on (.+?) line (\d+)[,:]`)

// Failures finds the errors in an engine's output: the text of its standard error, or its standard output under -json.
func Failures(output string) (failures []Failure) {
	open := false // the last failure's text goes on
	for line := range strings.Lines(colorCode.ReplaceAllString(output, "")) {
		if failure, ok := jsonFailure(line); ok {
			failures, open = append(failures, failure), false
			continue
		}
		line = strings.TrimRight(strings.TrimPrefix(line, "│ "), "\r\n")
		if summary, ok := strings.CutPrefix(line, "Error: "); ok {
			failures, open = append(failures, Failure{Summary: summary}), true
		} else if open = open && !strings.HasPrefix(line, "Warning: "); open {
			failures[len(failures)-1].add(strings.Trim(line, " │╷╵"))
		}
	}
	return failures
}

func (f *Failure) add(line string) {
	if found := place.FindStringSubmatch(line); found != nil && f.File == "" {
		f.File = strings.ReplaceAll(found[1], `\`, "/")
		f.Line, _ = strconv.Atoi(found[2])
	} else if address, ok := strings.CutPrefix(line, "with "); ok && f.File == "" && strings.HasSuffix(address, ",") {
		f.Address = strings.TrimSuffix(address, ",")
	} else if line != "" {
		f.Detail = strings.TrimPrefix(f.Detail+" "+line, " ")
	}
}

func jsonFailure(line string) (Failure, bool) {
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
		return Failure{}, false
	}
	d := message.Diagnostic
	return Failure{
		Summary: d.Summary, Detail: strings.Join(strings.Fields(d.Detail), " "),
		File: strings.ReplaceAll(d.Range.Filename, `\`, "/"), Line: d.Range.Start.Line, Address: d.Address,
	}, d.Severity == "error"
}

var dataSource = regexp.MustCompile(`^(module\.[^.]+\.)*(data|ephemeral)\.`)

// IsFailedRead reports whether a data source, an ephemeral resource or a file could not be read.
func (f Failure) IsFailedRead() bool {
	return dataSource.MatchString(instanceKey.ReplaceAllString(f.Address, "")) || strings.Contains(f.Detail, "no file exists at")
}
