package boilerplate

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"unicode"

	sprig "github.com/go-task/slim-sprig/v3"
	"go.yaml.in/yaml/v3"

	"furrow/internal/sys/files"
)

// functions returns Sprig's functions with Boilerplate's on top. Where the two have one name, Boilerplate's wins.
func (r *run) functions() template.FuncMap {
	funcs := sprig.TxtFuncMap()
	for alias, name := range map[string]string{
		"listSlice": "slice", "replaceAll": "replace", "keysUnordered": "keys", "roundFloat": "round", "ceilFloat": "ceil",
		"floorFloat": "floor", "trimPrefixSprig": "trimPrefix", "trimSuffixSprig": "trimSuffix",
		"downcase": "lower", "upcase": "upper", "capitalize": "title",
	} {
		funcs[alias] = funcs[name]
	}
	// Sprig's versions would give other results than Boilerplate's, or read another environment than the run's.
	for _, name := range []string{"round", "ceil", "floor", "expandenv", "getHostByName"} {
		delete(funcs, name)
	}
	joined := func(separator string) func(string) string {
		return func(text string) string { return strings.Join(words(text), separator) }
	}
	for names, function := range map[string]any{
		"env envWithDefault":               func(name, fallback string) string { return cmp.Or(r.Env[name], fallback) },
		"readEnv":                          func(name string) string { return r.Env[name] },
		"replace replaceOne":               func(old, with, text string) string { return strings.Replace(text, old, with, 1) },
		"trimPrefix trimPrefixBoilerplate": strings.TrimPrefix,
		"trimSuffix trimSuffixBoilerplate": strings.TrimSuffix,
		"dasherize kebabcase":              joined("-"),
		"snakeCase snakecase":              joined("_"),
		"camelCase camelcase":              func(text string) string { return camelCase(text, 0) },
		"camelCaseLower":                   func(text string) string { return camelCase(text, 1) },
		"keys keysSorted":                  sortedKeys,
		"slice numRange":                   numRange,
		"toYaml":                           func(value any) (string, error) { data, err := yaml.Marshal(value); return string(data), err },
		"fromYaml":                         func(text string) (value any, err error) { err = yaml.Unmarshal([]byte(text), &value); return },
		"pathExists":                       files.Exists,
		"relPath":                          filepath.Rel,
		"templateFolder":                   func() string { return r.from },
		"outputFolder":                     func() string { return r.to },
		"vars":                             func() Values { return maps.Clone(r.values) },
		"shell":                            r.shell,
	} {
		for name := range strings.FieldsSeq(names) {
			funcs[name] = function
		}
	}
	return funcs
}

var (
	lowerThenUpper = regexp.MustCompile(`([\p{Ll}\d])(\p{Lu})`)
	acronymThenCap = regexp.MustCompile(`(\p{Lu})(\p{Lu}\p{Ll})`)
)

// words splits "myHTTPServer name" into my, http, server and name.
func words(text string) []string {
	text = acronymThenCap.ReplaceAllString(lowerThenUpper.ReplaceAllString(text, "$1 $2"), "$1 $2")
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// camelCase capitalizes the words from the given one on.
func camelCase(text string, from int) string {
	parts := words(text)
	for i := from; i < len(parts); i++ {
		letters := []rune(parts[i])
		parts[i] = string(unicode.ToUpper(letters[0])) + string(letters[1:])
	}
	return strings.Join(parts, "")
}

func sortedKeys(value any) ([]string, error) {
	m := reflect.ValueOf(value)
	if m.Kind() != reflect.Map || m.Type().Key().Kind() != reflect.String {
		return nil, errors.New("it needs a map with string keys")
	}
	var keys []string
	for _, key := range m.MapKeys() {
		keys = append(keys, key.String())
	}
	slices.Sort(keys)
	return keys, nil
}

func numRange(start, end, step int) ([]int, error) {
	const limit = 1_000_000
	var numbers []int
	for n := start; n < end; n += step {
		if step < 1 || len(numbers) == limit {
			return nil, errors.New("the step must be positive, and give at most a million numbers")
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}
