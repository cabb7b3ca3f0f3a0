package config

import (
	"cmp"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// A blockSchema describes one kind of block, or a whole file: what it holds, what its
// expressions may refer to, and how it merges with the block of the same name in an included file.
type blockSchema struct {
	name     string
	labelled bool // and so repeatable
	sees     variableSet
	attrs    []attrSchema
	blocks   []*blockSchema

	freeForm bool // any attribute and no block, like locals
	verbatim bool // its body is not decoded

	shallow, deep blockMerge
	body          *hcl.BodySchema
	topLevel      string // the name of the top-level block that this one is, or lies in
}

type attrSchema struct {
	name     string
	kind     cty.Type
	required bool
	sees     variableSet // in addition to the block's

	shallow, deep combine // nil: the child's, if it is set
	oneSided      bool    // the rules above drop one side, which an autoinclude must not do
}

// variableSet is a set of the variables that an expression can start from.
type variableSet uint8

const (
	seesValues variableSet = 1 << iota
	seesLocal
	seesFeature
	seesInclude
	seesDependency
	seesEntries // unit and stack, in a stack file

	seesBeforeOutputs = seesValues | seesLocal | seesFeature | seesInclude
	seesEverything    = seesBeforeOutputs | seesDependency
)

var (
	anyKind      = cty.DynamicPseudoType
	textListKind = cty.List(cty.String)
)

func optional(name string, kind cty.Type) attrSchema { return attrSchema{name: name, kind: kind} }
func required(name string, kind cty.Type) attrSchema {
	return attrSchema{name: name, kind: kind, required: true}
}

func (a attrSchema) merged(shallow, deep combine) attrSchema {
	a.shallow, a.deep = shallow, deep
	return a
}

func (a attrSchema) mergedOneSided(shallow, deep combine) attrSchema {
	a.shallow, a.deep, a.oneSided = shallow, deep, true
	return a
}

// complete fills in what follows from the rest of a schema. A nested block that does not
// say what it sees takes that from the block around it.
func (s *blockSchema) complete() *blockSchema {
	s.body = &hcl.BodySchema{}
	for _, attr := range s.attrs {
		s.body.Attributes = append(s.body.Attributes, hcl.AttributeSchema{Name: attr.name, Required: attr.required})
	}
	for _, nested := range s.blocks {
		header := hcl.BlockHeaderSchema{Type: nested.name}
		if nested.labelled {
			header.LabelNames = []string{"name"}
		}
		s.body.Blocks = append(s.body.Blocks, header)
		if nested.sees == 0 {
			nested.sees = s.sees
		}
		nested.topLevel = cmp.Or(s.topLevel, nested.name)
		nested.complete()
	}
	return s
}

func (s *blockSchema) nested(name string) *blockSchema {
	for _, nested := range s.blocks {
		if nested.name == name {
			return nested
		}
	}
	return nil
}

var unitSchema = sync.OnceValue(func() *blockSchema {
	setting := func(name string) attrSchema {
		return optional(name, cty.String).merged(childUnlessBlank, childUnlessBlank)
	}
	return (&blockSchema{
		sees: seesEverything,
		attrs: []attrSchema{
			setting("terraform_binary"),
			setting("terraform_version_constraint"),
			setting("terragrunt_version_constraint"),
			setting("download_dir"),
			optional("prevent_destroy", cty.Bool),
			setting("iam_role"),
			optional("iam_assume_role_duration", cty.Number),
			setting("iam_assume_role_session_name"),
			setting("iam_web_identity_token"),
			optional("skip", cty.Bool).mergedOneSided(childOnly, childOnly),
			optional("retryable_errors", textListKind).merged(nil, parentThenChild),
			optional("retry_max_attempts", cty.Number),
			optional("retry_sleep_interval_sec", cty.Number),
			optional("remote_state", anyKind),
			optional("generate", anyKind),
			optional("inputs", anyKind).merged(value.MergeShallow, deeply),
		},
		blocks: []*blockSchema{
			{name: "include", labelled: true, sees: seesValues, attrs: []attrSchema{
				required("path", cty.String), optional("expose", cty.Bool), optional("merge_strategy", cty.String),
			}},
			{name: "locals", freeForm: true, sees: seesBeforeOutputs},
			terraformSchema(),
			{name: "remote_state", attrs: []attrSchema{
				required("backend", cty.String), optional("disable_init", cty.Bool),
				optional("disable_dependency_optimization", cty.Bool),
				optional("generate", cty.Object(map[string]cty.Type{"path": cty.String, "if_exists": cty.String})),
				required("config", anyKind), optional("encryption", anyKind),
			}},
			{name: "dependencies", shallow: byAttribute, deep: byAttribute, attrs: []attrSchema{
				required("paths", textListKind).merged(united, parentThenChild),
			}},
			dependencySchema(),
			{name: "generate", labelled: true, shallow: refuseBoth, attrs: []attrSchema{
				required("path", cty.String), required("if_exists", cty.String), optional("if_disabled", cty.String),
				optional("comment_prefix", cty.String), optional("disable_signature", cty.Bool), optional("disable", cty.Bool),
				optional("hcl_fmt", cty.Bool), optional("mutable", cty.Bool), required("contents", cty.String),
			}},
			{name: "feature", labelled: true, sees: seesValues, deep: byAttribute, attrs: []attrSchema{
				optional("default", anyKind).merged(nil, deeply),
			}},
			{name: "engine", deep: byAttribute, attrs: []attrSchema{
				required("source", cty.String).merged(nil, childUnlessBlank), optional("version", cty.String),
				optional("type", cty.String), optional("meta", anyKind),
			}},
			{name: "exclude", attrs: []attrSchema{
				required("if", cty.Bool), required("actions", textListKind),
				optional("exclude_dependencies", cty.Bool), optional("no_run", cty.Bool),
			}},
			errorsSchema(),
			{name: "catalog", shallow: keepParent, deep: keepParent, attrs: []attrSchema{
				required("urls", textListKind), optional("default_template", cty.String),
				optional("no_shell", cty.Bool), optional("no_hooks", cty.Bool),
			}},
		},
	}).complete()
})

func terraformSchema() *blockSchema {
	hook := func(name string, more ...attrSchema) *blockSchema {
		return &blockSchema{name: name, labelled: true, attrs: append([]attrSchema{
			required("commands", textListKind), required("execute", textListKind),
			optional("working_dir", cty.String), optional("suppress_stdout", cty.Bool),
		}, more...)}
	}
	return &blockSchema{
		name: "terraform", shallow: byAttribute, deep: byAttribute,
		attrs: []attrSchema{
			optional("source", cty.String),
			optional("version", cty.String),
			// A shallow merge with a parent's terraform block loses the child's lists, as in Terragrunt.
			optional("include_in_copy", textListKind).mergedOneSided(parentOnly, childThenParent),
			optional("exclude_from_copy", textListKind).mergedOneSided(parentOnly, childThenParent),
			optional("copy_terraform_lock_file", cty.Bool),
			optional("update_source_with_cas", cty.Bool),
			optional("mutable", cty.Bool),
		},
		blocks: []*blockSchema{
			{name: "extra_arguments", labelled: true, attrs: []attrSchema{
				required("commands", textListKind), optional("arguments", textListKind),
				optional("required_var_files", textListKind), optional("optional_var_files", textListKind),
				optional("env_vars", cty.Map(cty.String)),
			}},
			hook("before_hook", optional("run_on_error", cty.Bool), optional("if", cty.Bool)),
			hook("after_hook", optional("run_on_error", cty.Bool), optional("if", cty.Bool)),
			hook("error_hook", required("on_errors", textListKind)),
		},
	}
}

func dependencySchema() *blockSchema {
	return &blockSchema{name: "dependency", labelled: true, sees: seesBeforeOutputs, deep: byAttribute, attrs: []attrSchema{
		required("config_path", anyKind),
		optional("enabled", cty.Bool),
		optional("skip_outputs", cty.Bool),
		optional("mock_outputs", anyKind).merged(nil, deeplyAsJSON),
		optional("mock_outputs_allowed_terraform_commands", textListKind).merged(nil, parentThenChild),
		optional("mock_outputs_merge_with_state", cty.Bool).mergedOneSided(nil, parentOnly),
		optional("mock_outputs_merge_strategy_with_state", cty.String).mergedOneSided(nil, parentOnly),
	}, blocks: []*blockSchema{expansionSchema()}}
}

func errorsSchema() *blockSchema {
	return &blockSchema{name: "errors", deep: byAttribute, blocks: []*blockSchema{
		{name: "retry", labelled: true, deep: byAttribute, attrs: []attrSchema{
			required("retryable_errors", textListKind).merged(nil, unitedAndSorted),
			required("max_attempts", cty.Number).merged(nil, childIfPositive),
			required("sleep_interval_sec", cty.Number).merged(nil, childIfPositive),
		}},
		{name: "ignore", labelled: true, deep: byAttribute, attrs: []attrSchema{
			required("ignorable_errors", textListKind).merged(nil, unitedAndSorted),
			optional("message", cty.String).merged(nil, childUnlessBlank),
			optional("signals", cty.Map(anyKind)).merged(nil, value.MergeShallow),
		}},
	}}
}

var stackSchema = sync.OnceValue(func() *blockSchema {
	entry := func(name string) *blockSchema {
		return &blockSchema{
			name: name, labelled: true,
			attrs: []attrSchema{
				required("source", cty.String), required("path", cty.String),
				{name: "values", kind: anyKind, sees: seesEntries},
				optional("enabled", cty.Bool), optional("no_dot_terragrunt_stack", cty.Bool), optional("no_validation", cty.Bool),
				optional("update_source_with_cas", cty.Bool), optional("mutable", cty.Bool),
			},
			blocks: []*blockSchema{{name: "autoinclude", verbatim: true}, expansionSchema()},
		}
	}
	return (&blockSchema{sees: seesValues | seesLocal, blocks: []*blockSchema{
		{name: "include", labelled: true, attrs: []attrSchema{required("path", cty.String)}},
		{name: "locals", freeForm: true},
		entry("unit"),
		entry("stack"),
	}}).complete()
})

var valuesSchema = sync.OnceValue(func() *blockSchema { return (&blockSchema{freeForm: true}).complete() })
