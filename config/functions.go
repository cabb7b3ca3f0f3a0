package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// A call is the context of the functions that one expression calls: the pass, the file and the expression.
type call struct {
	pass       *pass
	scope      *scope
	expression *expression
	rounds     syntax.Rounds // of the expression and the templates that it renders
	gaveSecret bool          // a function has decrypted a file, or read one that holds a secret
}

// A binding makes a function that needs the context of its [call], or whose result cannot be shared between units. The
// function is made only for an expression that calls it.
type binding struct {
	reach reach
	make  func(*call) function.Function
}

func (c *call) bind() map[string]function.Function {
	bound := make(map[string]function.Function, len(c.expression.calls))
	for _, name := range c.expression.calls {
		binding := c.pass.loader.bindings[name]
		c.pass.reach |= binding.reach
		bound[name] = binding.make(c)
		if c.pass.hideVolatile && isVolatile(name) {
			c.pass.reach |= onPass
			bound[name] = givesSecret(bound[name])
		}
	}
	return bound
}

// isVolatile reports whether a function may give another result in the next run, although nothing was edited.
func isVolatile(name string) bool {
	switch name {
	case "uuid", "timestamp", "bcrypt", "run_cmd", "get_terraform_command", "get_terraform_cli_args", "get_platform",
		"get_working_dir", "get_aws_caller_identity_arn", "get_aws_caller_identity_user_id":
		return true
	}
	return false
}

// givesSecret returns a function like f whose result is marked as a secret.
func givesSecret(f function.Function) function.Function {
	return function.New(&function.Spec{
		Params: f.Params(), VarParam: f.VarParam(), Type: f.ReturnTypeForValues,
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			result, err := f.Call(args)
			if err != nil {
				return cty.NilVal, err
			}
			return result.Mark(value.Sensitive), nil
		},
	})
}

const unlimited = -1

func newBindings() map[string]binding {
	bindings := map[string]binding{
		"get_terragrunt_dir":          givesText(onUnit, 0, 0, func(c *call, _ []string) (string, error) { return slashed(c.scope.tree.dir, nil) }),
		"get_original_terragrunt_dir": givesText(onCaller, 0, 0, func(c *call, _ []string) (string, error) { return slashed(c.pass.root.dir, nil) }),
		"get_parent_terragrunt_dir":   givesText(onUnit, 0, unlimited, (*call).parentDir),
		"path_relative_to_include":    givesText(onUnit, 0, unlimited, (*call).pathToInclude),
		"path_relative_from_include":  givesText(onUnit, 0, unlimited, (*call).pathFromInclude),
		"find_in_parent_folders":      givesText(onUnit, 0, 2, (*call).findInParents),
		"get_working_dir":             givesText(onUnit, 0, 0, (*call).workDir),
		"get_repo_root":               givesText(onUnit, 0, 0, (*call).repoRoot),
		"get_path_from_repo_root":     givesText(onUnit, 0, 0, (*call).pathFromRepoRoot),
		"get_path_to_repo_root":       givesText(onUnit, 0, 0, (*call).pathToRepoRoot),
		"abspath":                     givesText(0, 1, 1, func(c *call, args []string) (string, error) { return slashed(c.pass.loader.absolute(args[0])) }),

		"get_env":                        givesText(0, 1, 2, (*call).env),
		"get_platform":                   givesText(0, 0, 0, func(*call, []string) (string, error) { return runtime.GOOS, nil }),
		"get_terraform_command":          givesText(onPass, 0, 0, func(c *call, _ []string) (string, error) { return c.pass.command, nil }),
		"get_terraform_cli_args":         givesList(onPass, 0, 0, func(c *call, _ []string) ([]string, error) { return c.pass.args, nil }),
		"get_terragrunt_source_cli_flag": givesText(0, 0, 0, func(c *call, _ []string) (string, error) { return c.pass.loader.invocation.Source, nil }),

		"get_aws_account_id":              identity("account"),
		"get_aws_account_alias":           identity("alias"),
		"get_aws_caller_identity_arn":     identity("arn"),
		"get_aws_caller_identity_user_id": identity("user_id"),

		"run_cmd":           givesText(onUnit, 1, unlimited, (*call).runCommand),
		readFunction:        {onUnit, readConfigFunction},
		"read_tfvars_file":  givesText(onUnit|onFiles, 1, 1, (*call).readVariables),
		"sops_decrypt_file": ofStrings(onUnit, 1, 1, cty.String, (*call).decrypt),
		"mark_as_read":      givesText(onUnit, 1, 1, (*call).markRead),
		"mark_glob_as_read": givesList(onUnit|onFiles, 1, 2, (*call).markGlobRead),
		"sensitive":         {0, sensitiveFunction},
		"deep_merge":        {0, deepMergeFunction},
	}
	for _, name := range []string{"uuid", "timestamp", "bcrypt"} {
		bindings[name] = binding{onCaller, func(*call) function.Function { return funcs.Terragrunt()[name] }}
	}
	for name, at := range funcs.AtSite() {
		var reach reach
		if strings.HasPrefix(name, "template") {
			reach = onFiles | onCaller // the template may call uuid
		} else if strings.HasPrefix(name, "file") {
			reach = onFiles
		}
		bindings[name] = binding{reach, func(c *call) function.Function { return at(c.site()) }}
	}
	return bindings
}

func (c *call) site() funcs.Site {
	return funcs.Site{
		Dir: c.scope.file.dir, Read: func(path string) { c.pass.noteRead(c.scope.tree, path) },
		Dialect: c.pass.functionDialect, Rounds: &c.rounds,
	}
}

// ofStrings binds a function that takes from least to most strings.
func ofStrings(reach reach, least, most int, returns cty.Type, impl func(*call, []string) (cty.Value, error)) binding {
	param := &function.Parameter{Name: "argument", Type: cty.String}
	returnType := function.StaticReturnType(returns)
	return binding{reach, func(c *call) function.Function {
		return function.New(&function.Spec{VarParam: param, Type: returnType, Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if len(args) < least {
				return cty.NilVal, fmt.Errorf("it takes at least %d argument(s), not %d", least, len(args))
			}
			if most != unlimited && len(args) > most {
				return cty.NilVal, fmt.Errorf("it takes at most %d argument(s), not %d", most, len(args))
			}
			texts := make([]string, len(args))
			for i, arg := range args {
				texts[i] = arg.AsString()
			}
			return impl(c, texts)
		}})
	}}
}

// givesText is ofStrings for a function that returns a string.
func givesText(reach reach, least, most int, impl func(*call, []string) (string, error)) binding {
	return ofStrings(reach, least, most, cty.String, func(c *call, args []string) (cty.Value, error) {
		result, err := impl(c, args)
		return cty.StringVal(result), err
	})
}

// givesList is ofStrings for a function that returns a list of strings.
func givesList(reach reach, least, most int, impl func(*call, []string) ([]string, error)) binding {
	return ofStrings(reach, least, most, textListKind, func(c *call, args []string) (cty.Value, error) {
		items, err := impl(c, args)
		return funcs.Strings(items), err
	})
}

// slashed gives a path the form that configurations get on every system.
func slashed(path string, err error) (string, error) { return filepath.ToSlash(path), err }

func (c *call) env(args []string) (string, error) {
	env, err := c.pass.environment()
	if err != nil {
		return "", err
	}
	if args[0] == "" {
		return "", errors.New("the name of the variable is empty")
	}
	if value, ok := env[args[0]]; ok {
		return value, nil
	}
	if len(args) == 2 {
		return args[1], nil
	}
	return "", fmt.Errorf("the environment variable %s is not set: set it, or give a default as the second argument", args[0])
}

func deepMergeFunction(c *call) function.Function {
	if slices.Contains(c.pass.loader.invocation.Experiments, "deep-merge") {
		return funcs.DeepMerge()
	}
	return function.New(&function.Spec{
		VarParam: funcs.DeepMerge().VarParam(),
		Type: func([]cty.Value) (cty.Type, error) {
			return cty.NilType, errors.New("it is an experiment: pass --experiment deep-merge")
		},
	})
}
