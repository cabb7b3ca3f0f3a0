// Package syntax reads, formats and edits HCL source text, and reports mistakes in it by file and line.
package syntax

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"

	"furrow/internal/sys/files"
)

// MaxSize is the largest file that is read, in bytes.
const MaxSize = 64 << 20

// Read returns a file's cleaned content.
func Read(path string) ([]byte, hcl.Diagnostics) {
	src, err := readLimited(path)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, Errorf(hcl.Range{Filename: path}, "Cannot read the file", "%v.", err)
	}
	if len(src) > MaxSize {
		return nil, Errorf(hcl.Range{Filename: path}, "File too large", "The limit is %d MB. Split the file.", MaxSize>>20)
	}
	return Clean(path, src)
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var buf bytes.Buffer
	if info, err := file.Stat(); err == nil {
		buf.Grow(int(min(info.Size(), MaxSize)) + bytes.MinRead)
	}
	_, err = buf.ReadFrom(io.LimitReader(file, MaxSize+1))
	return buf.Bytes(), err
}

// Clean decodes text, and makes LF the end of each line. Bytes that are not UTF-8 are an error. In a .hcl file they are
// left to the parser, which allows them in comments, as Terragrunt does.
func Clean(name string, src []byte) ([]byte, hcl.Diagnostics) {
	src = files.Decode(src)
	if !strings.HasSuffix(name, ".hcl") && !utf8.Valid(src) {
		return nil, Errorf(lineAt(name, src, firstInvalid(src)), "File is not valid UTF-8",
			"This line has a character in another encoding, such as Windows-1252. Save the file as UTF-8.")
	}
	if bytes.IndexByte(src, '\r') >= 0 {
		src = bytes.ReplaceAll(src, []byte("\r\n"), []byte("\n"))
		// Where CR alone ends the lines, HCL would take all that follows the first comment for part of it.
		if bytes.IndexByte(bytes.TrimRight(src, "\n"), '\n') < 0 {
			src = bytes.ReplaceAll(src, []byte("\r"), []byte("\n"))
		}
	}
	return src, nil
}

func firstInvalid(src []byte) int {
	for i := 0; i < len(src); {
		r, size := utf8.DecodeRune(src[i:])
		if r == utf8.RuneError && size == 1 {
			return i
		}
		i += size
	}
	return 0
}

func lineAt(name string, src []byte, offset int) hcl.Range {
	pos := hcl.Pos{Line: 1 + bytes.Count(src[:offset], []byte("\n")), Column: 1, Byte: offset}
	return hcl.Range{Filename: name, Start: pos, End: pos}
}

// Parse parses cleaned content, in JSON syntax if name ends in .json.
func Parse(name string, src []byte) (*hcl.File, hcl.Diagnostics) {
	if strings.HasSuffix(name, ".json") {
		return ParseJSON(name, src)
	}
	if diags := checkNesting(name, src, tooDeepNative); diags != nil {
		return nil, diags
	}
	file, diags := hclsyntax.ParseConfig(src, name, hcl.InitialPos)
	if diags.HasErrors() && diags[0].Subject != nil && paddedHeredoc.Match(src[diags[0].Subject.Start.Byte:]) {
		return file, Errorf(*diags[0].Subject, "Space after a heredoc's marker", "The marker must end its line. Remove the spaces after it.")
	}
	if body, ok := file.Body.(*hclsyntax.Body); ok && !diags.HasErrors() {
		diags = append(diags, checkNumbers(src, body)...)
	}
	return file, diags
}

// paddedHeredoc matches the start of a heredoc that HCL refuses for what an editor does not show.
var paddedHeredoc = regexp.MustCompile(`^<<-?[\w-]+[ \t]+\r?\n`)

// ParseExpression parses text that is one expression.
func ParseExpression(text string) (hclsyntax.Expression, hcl.Diagnostics) {
	if diags := checkNesting("", []byte(text), tooDeepNative); diags != nil {
		return nil, diags
	}
	return hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
}

// ParseTemplate parses the text of a template, and makes its loops count their [Rounds].
func ParseTemplate(name string, src []byte, start hcl.Pos) (hclsyntax.Expression, hcl.Diagnostics) {
	if diags := checkNesting(name, src, tooDeepTemplate); diags != nil {
		return nil, diags
	}
	template, diags := hclsyntax.ParseTemplate(src, name, start)
	if !diags.HasErrors() {
		MeterLoops(template, src)
	}
	return template, diags
}

// ParseJSON parses HCL's JSON syntax, whatever the file's name is.
func ParseJSON(name string, src []byte) (*hcl.File, hcl.Diagnostics) {
	if diags := checkNesting(name, src, tooDeepJSONFile); diags != nil {
		return nil, diags
	}
	file, diags := json.Parse(src, name)
	if last := len(diags) - 1; last > 0 && diags[last].Summary == "Root value must be object" {
		diags = diags[:last] // it follows every syntax error, and points at the wrong line
	}
	return file, diags
}

// ParseFile reads and parses a file.
func ParseFile(path string) (*hcl.File, hcl.Diagnostics) {
	src, diags := Read(path)
	if diags.HasErrors() {
		return nil, diags
	}
	return Parse(path, src)
}
