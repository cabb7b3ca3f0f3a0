package backend

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// settings is a backend's configuration. Its getters convert as HCL does, and give the zero value for
// a setting that is absent or of the wrong kind; check tells those two apart.
type settings map[string]cty.Value

// kind is what a setting must convert to.
type kind string

const (
	aText    kind = "a string"
	aFlag    kind = "true or false"
	aCount   kind = "a whole number"
	aList    kind = "a list of strings"
	aTable   kind = "a map of strings"
	anObject kind = "an object"
)

// schema names every setting that furrow understands of a backend.
type schema map[kind][]string

func (s schema) kindOf(key string) (kind, bool) {
	for k, keys := range s {
		if slices.Contains(keys, key) {
			return k, true
		}
	}
	return "", false
}

func (s schema) has(key string) bool {
	_, ok := s.kindOf(key)
	return ok
}

// check reports the first setting that is of the wrong kind. It never quotes a value.
func (s settings) check(known schema) error {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if k, ok := known.kindOf(key); ok && s.has(key) && !s.is(key, k) {
			return fmt.Errorf("remote_state.config: %s must be %s", key, k)
		}
	}
	return nil
}

// exactly returns ErrUseEngine unless every setting is known and well formed, so that the engine
// honours or rejects what furrow cannot.
func (s settings) exactly(known schema) error {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if k, ok := known.kindOf(key); s.has(key) && (!ok || !s.is(key, k)) {
			return useEngine("the setting " + key)
		}
	}
	return nil
}

func (s settings) is(key string, k kind) bool {
	var err error
	switch k {
	case aText:
		return s.text(key) != ""
	case aFlag:
		_, err = strconv.ParseBool(s.text(key))
	case aCount:
		_, err = strconv.ParseUint(s.text(key), 10, 31)
	case aList:
		return s.list(key) != nil
	case aTable:
		return s.table(key) != nil
	case anObject:
		return s.object(key) != nil
	}
	return err == nil
}

// has reports whether key is set to something other than null, "" or an empty collection.
func (s settings) has(key string) bool {
	value, ok := s[key]
	switch {
	case !ok || value.IsNull():
		return false
	case value.Type() == cty.String:
		return value.AsString() != ""
	}
	return !value.CanIterateElements() || value.LengthInt() > 0
}

func (s settings) as(key string, want cty.Type) (cty.Value, bool) {
	if !s.has(key) {
		return cty.NilVal, false
	}
	value, err := convert.Convert(s[key], want)
	return value, err == nil
}

func (s settings) text(key string) string {
	if value, ok := s.as(key, cty.String); ok {
		return value.AsString()
	}
	return ""
}

// textOr is text for a setting in which "" is a choice: only one that is absent or null gives the fallback.
func (s settings) textOr(key, fallback string) string {
	if value, ok := s[key]; !ok || value.IsNull() {
		return fallback
	}
	return s.text(key)
}

func (s settings) count(key string) (n int, ok bool) {
	n, err := strconv.Atoi(s.text(key))
	return n, err == nil
}

func (s settings) flag(key string) bool {
	flag, _ := strconv.ParseBool(s.text(key))
	return flag
}

func (s settings) list(key string) []string {
	value, ok := s.as(key, cty.List(cty.String))
	if !ok {
		return nil
	}
	var items []string
	for _, item := range value.Elements() {
		if item.IsNull() {
			return nil
		}
		items = append(items, item.AsString())
	}
	return items
}

func (s settings) table(key string) map[string]string {
	value, ok := s.as(key, cty.Map(cty.String))
	if !ok {
		return nil
	}
	items := map[string]string{}
	for name, item := range value.Elements() {
		if !item.IsNull() {
			items[name.AsString()] = item.AsString()
		}
	}
	return items
}

func (s settings) object(key string) settings {
	if !s.has(key) || (!s[key].Type().IsObjectType() && !s[key].Type().IsMapType()) {
		return nil
	}
	return s[key].AsValueMap()
}

// require returns an error that names the first of keys that is not set.
func (s settings) require(keys ...string) error {
	for _, key := range keys {
		if !s.has(key) {
			return fmt.Errorf("remote_state.config needs %s", key)
		}
	}
	return nil
}
