package funcs

import (
	"fmt"
	"maps"
	"sync"

	"github.com/hashicorp/go-version"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/value"
)

// Terragrunt returns the functions of terragrunt.hcl that depend on no directory, unit or
// command. Callers share the table and must not change it.
func Terragrunt() map[string]function.Function { return terragruntTable() }

var terragruntTable = sync.OnceValue(func() map[string]function.Function {
	table := maps.Clone(builtinTable())
	table["constraint_check"] = constraintCheck()
	table["get_default_retryable_errors"] = constant(Strings(RetryableErrors()))
	for need, commands := range map[string][]string{
		"vars":        {"apply", "console", "destroy", "import", "plan", "push", "refresh"},
		"locking":     {"apply", "destroy", "import", "plan", "refresh", "taint", "untaint"},
		"input":       {"apply", "import", "init", "plan", "refresh"},
		"parallelism": {"apply", "plan", "destroy"},
	} {
		table["get_terraform_commands_that_need_"+need] = constant(Strings(commands))
	}
	return table
})

// builtinTable holds the functions that Terragrunt takes from Terraform and OpenTofu, and that need no [Site].
var builtinTable = sync.OnceValue(func() map[string]function.Function {
	table := maps.Clone(partialTable())
	for _, later := range []map[string]function.Function{laterTable(), openTofuTable(), assumeTable()} {
		maps.Copy(table, later)
	}
	table["issensitive"] = valueFunction(isSensitive)
	table["ephemeralasnull"] = valueFunction(func(v cty.Value) (cty.Value, error) { return v, nil }) // nothing here is ephemeral
	table["base64gzip_compat"] = stringFunction("str", gzipAsGo126)
	return table
})

// Strings returns a list of strings.
func Strings(items []string) cty.Value {
	if len(items) == 0 {
		return cty.ListValEmpty(cty.String)
	}
	list := make([]cty.Value, len(items))
	for i, item := range items {
		list[i] = cty.StringVal(item)
	}
	return cty.ListVal(list)
}

// DeepMerge returns deep_merge: maps merge key by key, lists are joined, and a null
// argument is skipped.
func DeepMerge() function.Function {
	return function.New(&function.Spec{
		VarParam: new(AnyValue("maps", cty.DynamicPseudoType)),
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			merged := cty.EmptyObjectVal
			for i, arg := range args {
				switch t := arg.Type(); {
				case arg.IsNull():
				case t.IsObjectType(), t.IsMapType(), t == cty.DynamicPseudoType:
					merged = value.MergeDeep(merged, arg)
				default:
					return cty.NilVal, function.NewArgErrorf(i, "must be a map or an object, not %s", t.FriendlyName())
				}
			}
			return value.Loose(merged), nil
		},
	})
}

func constraintCheck() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "version", Type: cty.String}, {Name: "constraint", Type: cty.String}},
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			given, err := version.NewSemver(args[0].AsString())
			if err != nil {
				return cty.NilVal, function.NewArgError(0, fmt.Errorf("not a version: %w", err))
			}
			constraint, err := version.NewConstraint(args[1].AsString())
			if err != nil {
				return cty.NilVal, function.NewArgError(1, fmt.Errorf("not a version constraint: %w", err))
			}
			return cty.BoolVal(constraint.Check(given)), nil
		},
	})
}

// RetryableErrors lists the patterns that are retried by default. Configurations can read
// them, so they are exactly what get_default_retryable_errors() returns in Terragrunt 1.0.6.
func RetryableErrors() []string {
	return []string{
		`(?s).*Failed to load state.*tcp.*timeout.*`,
		`(?s).*Failed to load backend.*TLS handshake timeout.*`,
		`(?s).*Creating metric alarm failed.*request to update this alarm is in progress.*`,
		`(?s).*Error installing provider.*TLS handshake timeout.*`,
		`(?s).*Error configuring the backend.*TLS handshake timeout.*`,
		`(?s).*Error installing provider.*tcp.*timeout.*`,
		`(?s).*Error installing provider.*tcp.*connection reset by peer.*`,
		`NoSuchBucket: The specified bucket does not exist`,
		`(?s).*Error creating SSM parameter: TooManyUpdates:.*`,
		`(?s).*app.terraform.io.*: 429 Too Many Requests.*`,
		`(?s).*ssh_exchange_identification.*Connection closed by remote host.*`,
		`(?s).*Client\.Timeout exceeded while awaiting headers.*`,
		`(?s).*Could not download module.*The requested URL returned error: 429.*`,
		`(?s).*net/http: TLS.*handshake timeout.*`,
		`(?s).*could not query provider registry.*context deadline exceeded.*`,
		`(?s).*provider.*TLS handshake timeout.*`,
		`(?s).*provider.*tcp.*timeout.*`,
		`(?s).*provider.*tcp.*connection reset by peer.*`,
		`(?s).*provider.*context deadline exceeded.*`,
		`(?s).*registry.*context deadline exceeded.*`,
		`(?s).*Failed to resolve provider.*timeout.*`,
		`(?s).*Failed to resolve provider.*connection reset by peer.*`,
		`(?s).*Failed to resolve provider.*context deadline exceeded.*`,
		`(?s).*could not connect to registry.*timeout.*`,
		`(?s).*could not connect to registry.*connection reset by peer.*`,
		`(?s).*could not connect to registry.*context deadline exceeded.*`,
		`(?s).*failed to request discovery document.*context deadline exceeded.*`,
		`(?s).*Failed to query available provider packages.*timeout.*`,
		`(?s).*Failed to query available provider packages.*connection reset by peer.*`,
		`(?s).*Failed to query available provider packages.*context deadline exceeded.*`,
	}
}
