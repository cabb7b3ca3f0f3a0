// Package boilerplate renders folders of Go templates in the format of Gruntwork's Boilerplate.
// What it does not support of that format is an error that names the feature.
package boilerplate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"furrow/internal/lang/syntax"
)

const configName = "boilerplate.yml"

// Values are the data of templates. They come from YAML, so they have no fixed types.
type Values = map[string]any

type config struct {
	// RequiredVersion constrains the release of Boilerplate, which says nothing about this implementation.
	RequiredVersion string       `yaml:"required_version"`
	Variables       []variable   `yaml:"variables"`
	Dependencies    []dependency `yaml:"dependencies"`
	Partials        []string     `yaml:"partials"`
	SkipFiles       []skipRule   `yaml:"skip_files"`
	Hooks           struct {
		Before []hook `yaml:"before"`
		After  []hook `yaml:"after"`
	} `yaml:"hooks"`
}

type variable struct {
	Name        string   `yaml:"name"`
	Description string   `yaml:"description"`
	Type        string   `yaml:"type"`
	Default     any      `yaml:"default"`
	Options     []string `yaml:"options"`
	Order       int      `yaml:"order"`
	Reference   string   `yaml:"reference"`
	Validations any      `yaml:"validations"` // a list, or one string
	Confirm     bool     `yaml:"confirm"`
}

type dependency struct {
	Name         string     `yaml:"name"`
	TemplateURL  string     `yaml:"template-url"`
	OutputFolder string     `yaml:"output-folder"`
	Skip         string     `yaml:"skip"`
	Variables    []variable `yaml:"variables"`
	Isolated     bool       `yaml:"dont-inherit-variables"`
}

type skipRule struct {
	Path    string `yaml:"path"`
	NotPath string `yaml:"not_path"`
	If      string `yaml:"if"`
}

type hook struct {
	Command string            `yaml:"command"`
	Args    []string          `yaml:"args"`
	Env     map[string]string `yaml:"env"`
	Dir     string            `yaml:"dir"`
	Skip    string            `yaml:"skip"`
}

var unknownField = regexp.MustCompile(`field (\S+) not found in type .*`)

// readConfig returns an empty configuration for a folder that has none.
func readConfig(file string) (config, error) {
	var c config
	if _, err := os.Stat(file); errors.Is(err, os.ErrNotExist) {
		return c, nil
	}
	return c, decodeFile(file, &c)
}

// ReadValues reads a YAML file of variables. One without a value counts as unset: it would render as "<no value>".
func ReadValues(file string) (Values, error) {
	values := Values{}
	err := decodeFile(file, &values)
	maps.DeleteFunc(values, func(_ string, value any) bool { return value == nil })
	return values, err
}

func decodeFile(file string, into any) error {
	data, diags := syntax.Read(file)
	if diags.HasErrors() {
		return syntax.Err(diags)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %s", file, unknownField.ReplaceAllString(err.Error(), "furrow does not support $1 in Boilerplate templates"))
	}
	return nil
}

// ParseValue reads a variable from the command line: a list, map, boolean or quoted string as YAML, and anything
// else as the text that it is, so that the version 1.10 does not become 1.1.
func ParseValue(text string) any {
	var value any
	if yaml.Unmarshal([]byte(text), &value) != nil || text == "" {
		return text
	}
	if _, isBool := value.(bool); isBool || strings.ContainsAny(text[:1], `[{"'`) {
		return value
	}
	if number, isInt := value.(int); isInt && fmt.Sprint(number) == text {
		return number
	}
	return text
}
