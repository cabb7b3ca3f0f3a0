package value

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// Lazy is an object, such as a unit's outputs, whose attributes are decoded when they are first read and then kept.
// Nobody pays for a large attribute beside the one that they read. It is safe for concurrent use.
type Lazy struct {
	attrs  map[string]Decoder
	single cty.Value // stands for the whole object if attrs is nil, as an unknown does
	digest func() string
}

// A Decoder gives one attribute of a [Lazy].
type Decoder func() (cty.Value, error)

// NewLazy returns an object that calls each decoder at most once.
func NewLazy(decoders map[string]Decoder) *Lazy {
	l := &Lazy{attrs: make(map[string]Decoder, len(decoders))}
	for name, decode := range decoders {
		l.attrs[name] = sync.OnceValues(decode)
	}
	l.digest = sync.OnceValue(l.computeDigest)
	return l
}

// LazyOf wraps a value that is decoded already.
func LazyOf(v cty.Value) *Lazy {
	if v.IsMarked() || !v.IsKnown() || v.IsNull() || !v.Type().IsObjectType() {
		l := &Lazy{single: v}
		l.digest = sync.OnceValue(l.computeDigest)
		return l
	}
	decoders := map[string]Decoder{}
	for name, attr := range v.AsValueMap() {
		decoders[name] = func() (cty.Value, error) { return attr, nil }
	}
	return NewLazy(decoders)
}

// Names lists the attributes, in order.
func (l *Lazy) Names() []string { return slices.Sorted(maps.Keys(l.attrs)) }

// Whole decodes every attribute.
func (l *Lazy) Whole() (cty.Value, error) { return l.Part(func(string) bool { return true }) }

// Part decodes the wanted attributes. The others are there, but null.
func (l *Lazy) Part(wanted func(name string) bool) (_ cty.Value, err error) {
	if l.attrs == nil {
		return l.single, nil
	}
	object := make(map[string]cty.Value, len(l.attrs))
	for name, decode := range l.attrs {
		if !wanted(name) {
			object[name] = cty.NullVal(cty.DynamicPseudoType)
		} else if object[name], err = decode(); err != nil {
			return cty.NilVal, err
		}
	}
	return cty.ObjectVal(object), nil
}

// Replace returns the object without the dropped attributes, and with all those of other.
func (l *Lazy) Replace(dropped []string, other *Lazy) *Lazy {
	decoders := map[string]Decoder{}
	maps.Copy(decoders, l.attrs)
	for _, name := range dropped {
		delete(decoders, name)
	}
	maps.Copy(decoders, other.attrs)
	return NewLazy(decoders)
}

// Digest identifies the whole object, which it decodes. Saved plans hold it, so it never changes for a value. It is empty
// for an object with an unknown or a secret, since the digest of a secret would let anybody test guesses.
func (l *Lazy) Digest() string { return l.digest() }

func (l *Lazy) computeDigest() string {
	whole, err := l.Whole()
	if err != nil || IsSecret(whole) {
		return ""
	}
	if whole = Plain(whole); !whole.IsWhollyKnown() {
		return ""
	}
	text, err := ctyjson.Marshal(whole, cty.DynamicPseudoType)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
