package boilerplate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// settle gives each declared variable its value, in an order that lets a default use any other variable.
func (r *run) settle(declared []variable) error {
	pending := slices.Clone(declared)
	slices.SortStableFunc(pending, func(a, b variable) int { return cmp.Compare(a.Order, b.Order) })
	for len(pending) > 0 {
		var waiting []variable
		var reasons error
		for _, v := range pending {
			value, err := r.proposed(v)
			if err != nil {
				waiting, reasons = append(waiting, v), errors.Join(reasons, err)
				continue
			}
			if r.values[v.Name], err = r.accepted(v, value); err != nil {
				return fmt.Errorf("the template's variable %s: %w", v.Name, err)
			}
		}
		if len(waiting) == len(pending) {
			return reasons
		}
		pending = waiting
	}
	return nil
}

// proposed returns the value that the variable has without asking, or nil. It fails while it needs another variable.
func (r *run) proposed(v variable) (any, error) {
	if given, ok := r.values[v.Name]; ok {
		return given, nil
	}
	if v.Reference != "" {
		if value, ok := r.values[v.Reference]; ok {
			return value, nil
		}
		return nil, fmt.Errorf("the template's variable %s refers to %s, which has no value", v.Name, v.Reference)
	}
	if text, ok := r.Env["BOILERPLATE_VAR_"+v.Name]; ok && v.Default == nil {
		return ParseValue(text), nil
	}
	return r.expandValue("the default of "+v.Name, v.Default)
}

// expandValue renders the strings in a default.
func (r *run) expandValue(what string, value any) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return r.expand(what, value)
	case []any:
		items := make([]any, len(value))
		for i := 0; i < len(value) && err == nil; i++ {
			items[i], err = r.expandValue(what, value[i])
		}
		return items, err
	case Values:
		items := Values{}
		for key, item := range value {
			if items[key], err = r.expandValue(what, item); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	return value, nil
}

// accepted asks for the value where that is needed or wished, and then checks it.
func (r *run) accepted(v variable, value any) (any, error) {
	_, given := r.values[v.Name]
	if r.Person.Interactive() && (value == nil || v.Confirm && !given) {
		answer, err := r.Person.Ask(r.ctx, v.prompt(value))
		if err != nil {
			return nil, fmt.Errorf("%w; give it with --var %s=VALUE", err, v.Name)
		}
		if answer != "" || value == nil {
			value = ParseValue(answer)
		}
	}
	if value == nil {
		return nil, fmt.Errorf("it has no value; give it with --var %s=VALUE", v.Name)
	}
	value, err := v.convert(value)
	if err != nil {
		return nil, err
	}
	return value, v.validate(fmt.Sprint(value))
}

func (v variable) prompt(proposed any) string {
	prompt := v.Name
	if v.Description != "" {
		prompt += " (" + strings.TrimSpace(v.Description) + ")"
	}
	if len(v.Options) > 0 {
		prompt += ", one of " + strings.Join(v.Options, ", ")
	}
	if proposed != nil {
		prompt += fmt.Sprintf(" [%v]", proposed)
	}
	return prompt + ": "
}

func (v variable) convert(value any) (converted any, err error) {
	text, ok := fmt.Sprint(value), true
	if _, isText := value.(string); isText && (v.Type == "list" || v.Type == "map") {
		value = ParseValue(text)
	}
	switch v.Type {
	case "", "string":
		converted = text
	case "enum":
		if !slices.Contains(v.Options, text) {
			return nil, fmt.Errorf("%q is not one of %s", text, strings.Join(v.Options, ", "))
		}
		converted = text
	case "int":
		converted, err = strconv.Atoi(text)
	case "float":
		converted, err = strconv.ParseFloat(text, 64)
	case "bool":
		converted, err = strconv.ParseBool(text)
	case "list":
		converted, ok = value.([]any)
	case "map":
		converted, ok = value.(Values)
	default:
		return nil, fmt.Errorf("there is no type %q; use string, int, float, bool, list, map or enum", v.Type)
	}
	if err != nil || !ok {
		return nil, fmt.Errorf("%q is not of the type %s", text, v.Type)
	}
	return converted, nil
}

var (
	lengthRule = regexp.MustCompile(`^length[(-](\d+)[,-]\s*(\d+)\)?$`)
	regexRule  = regexp.MustCompile("^regex\\([\"`](.*)[\"`]\\)$")
)

func (v variable) validate(text string) error {
	rules, ok := v.Validations.([]any)
	if !ok && v.Validations != nil {
		rules = []any{v.Validations}
	}
	for _, rule := range rules {
		if ok, err := passes(fmt.Sprint(rule), text); err != nil {
			return err
		} else if !ok {
			return fmt.Errorf("%q fails the validation %s", text, rule)
		}
	}
	return nil
}

func passes(rule, text string) (bool, error) {
	if bounds := lengthRule.FindStringSubmatch(rule); bounds != nil {
		least, _ := strconv.Atoi(bounds[1]) // only digits matched
		most, _ := strconv.Atoi(bounds[2])
		length := utf8.RuneCountInString(text)
		return least <= length && length <= most, nil
	}
	if pattern := regexRule.FindStringSubmatch(rule); pattern != nil {
		return regexp.MatchString(pattern[1], text)
	}
	pattern, ok := map[string]string{
		"required": `(?s).`, "alpha": `^[A-Za-z]*$`, "alphanumeric": `^[A-Za-z0-9]*$`, "digit": `^\d*$`,
		"semver": `^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`,
	}[rule]
	if !ok {
		return false, fmt.Errorf("furrow does not support the validation %s; regex(\"...\") can stand in for it", rule)
	}
	return regexp.MatchString(pattern, text)
}
