package config

import (
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"go.yaml.in/yaml/v3"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/value"
)

// Marks are lost where an attribute becomes a Go string, such as a source that a message then quotes in whole or in part.
// So the loader remembers each secret where it enters a configuration, and hands those to [Services.Conceal] with the text of
// each such attribute.

// secretOrigins are the texts that came from sensitive(), a decrypted file or a sensitive output.
type secretOrigins struct{ texts sync.Map }

// add remembers the strings that are secret in v.
func (o *secretOrigins) add(v cty.Value) {
	eachSecret(v, false, func(text string) { o.texts.Store(text, true) })
}

// addFile remembers a decrypted file, and its values if it is YAML, JSON or lines of NAME=VALUE.
func (o *secretOrigins) addFile(text string) {
	o.texts.Store(strings.TrimSpace(text), true)
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) == nil {
		o.addScalars(&document)
	}
	for line := range strings.Lines(text) {
		if _, setting, ok := strings.Cut(line, "="); ok {
			o.texts.Store(strings.Trim(setting, " \t\r\n\"'"), true)
		}
	}
}

func (o *secretOrigins) addScalars(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode {
		o.texts.Store(node.Value, true)
	}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			o.addScalars(child)
		}
	}
}

func eachSecret(v cty.Value, secret bool, visit func(string)) {
	secret = secret || v.HasMark(value.Sensitive)
	switch v, _ = v.Unmark(); {
	case !v.IsKnown() || v.IsNull():
	case v.Type() == cty.String && secret:
		visit(v.AsString())
	case v.CanIterateElements():
		for _, element := range v.Elements() {
			eachSecret(element, secret, visit)
		}
	}
}

// conceal keeps the secret strings of v, and the secrets from which they were made, out of logs and reports.
func (l *Loader) conceal(v cty.Value) {
	if l.services.Conceal == nil || !v.ContainsMarked() {
		return
	}
	var origins []string
	for origin := range l.secrets.texts.Range {
		origins = append(origins, origin.(string))
	}
	eachSecret(v, false, func(text string) { l.services.Conceal(text, origins) })
}

// sensitiveFunction is sensitive(), which also tells the loader of the secret.
func sensitiveFunction(c *call) function.Function {
	inner := funcs.Terragrunt()["sensitive"]
	return function.New(&function.Spec{
		Params: inner.Params(), Type: inner.ReturnTypeForValues,
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			marked, err := inner.Call(args)
			if err == nil {
				c.pass.loader.secrets.add(marked)
			}
			return marked, err
		},
	})
}
