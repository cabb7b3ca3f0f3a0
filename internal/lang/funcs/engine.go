package funcs

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/value"
)

// coreNamespace is the optional prefix of every built-in function.
const coreNamespace = "core::"

// Engine returns a new table of the engine's functions that furrow can evaluate, for a root module in dir.
// Functions whose result differs from call to call, such as timestamp, are not in it.
// No error from a call quotes a secret argument.
func Engine(dir string, openTofu bool) map[string]function.Function {
	table := base(dir)
	for name := range table {
		if !Pure(name) && !readsFiles(name) && !neverFolded(name) {
			delete(table, name)
		}
	}
	maps.Copy(table, revisedTable(dir, table))
	maps.Copy(table, templates{
		file: table["file"], table: func() map[string]function.Function { return table }, nests: func() bool { return openTofu },
	}.functions())
	if table["fileset"] = fileSet(dir, openTofu); openTofu {
		maps.Copy(table, openTofuTable())
	} else {
		table["convert"] = typeexpr.ConvertFunc
	}
	hidePartialSets(table)
	for _, name := range slices.Collect(maps.Keys(table)) {
		if name != "try" && name != "can" { // their arguments are expressions
			table[name] = discreet(table[name])
		}
		table[coreNamespace+name] = table[name]
	}
	return table
}

// Pure reports whether a call with known arguments may be replaced by its result: the result depends on the
// arguments alone, and a test shows that both engines give the same one.
func Pure(name string) bool {
	switch strings.TrimPrefix(name, coreNamespace) {
	case "abs", "alltrue", "anytrue", "base64decode", "base64encode", "base64gunzip", "base64sha256", "base64sha512",
		"basename", "can", "ceil", "chomp", "chunklist", "cidrcontains", "cidrhost", "cidrnetmask", "cidrsubnet",
		"cidrsubnets", "coalesce", "coalescelist", "compact", "concat", "contains", "csvdecode", "dirname", "distinct",
		"element", "endswith", "flatten", "floor", "format", "formatdate", "formatlist", "indent", "index", "join",
		"jsondecode", "jsonencode", "keys", "length", "log", "lookup", "lower", "matchkeys", "max", "md5", "merge", "min",
		"nonsensitive", "one", "parseint", "pow", "range", "regex", "regexall", "replace", "reverse", "sensitive",
		"setintersection", "setproduct", "setsubtract", "setunion", "sha1", "sha256", "sha512", "signum", "slice", "sort",
		"split", "startswith", "strcontains", "strrev", "substr", "sum", "textdecodebase64", "textencodebase64", "timeadd",
		"timecmp", "title", "tobool", "tolist", "tomap", "tonumber", "toset", "tostring", "transpose", "trim", "trimprefix",
		"trimspace", "trimsuffix", "try", "upper", "urldecode", "urlencode", "uuidv5", "values", "yamlencode", "zipmap":
		return true
	}
	return false
}

// readsFiles reports whether a function's result depends on the file system, or on where the module lies in it.
func readsFiles(name string) bool {
	switch strings.TrimPrefix(name, coreNamespace) {
	case "abspath", "file", "filebase64", "filebase64sha256", "filebase64sha512", "fileexists", "filemd5", "fileset",
		"filesha1", "filesha256", "filesha512", "pathexpand", "templatefile":
		return true
	}
	return false
}

// neverFolded lists base's functions that may compute a key, but are otherwise left to the engine. The bytes of
// base64gzip depend on the Go release that built the program, what rsadecrypt returns is a secret, and yamldecode
// takes lists of merge keys that the engines refuse.
func neverFolded(name string) bool {
	return name == "base64gzip" || name == "rsadecrypt" || name == "yamldecode"
}

// discreet returns inner, with the reason for a failure hidden when an argument is secret.
func discreet(inner function.Function) function.Function {
	return intercept(inner, func(args []cty.Value) (cty.Value, error) {
		result, err := inner.Call(args)
		if err == nil || !slices.ContainsFunc(args, value.IsSecret) {
			return result, err
		}
		hidden := errors.New("the reason is hidden because an argument is sensitive")
		if arg, ok := errors.AsType[function.ArgError](err); ok {
			return cty.NilVal, function.NewArgError(arg.Index, hidden)
		}
		return cty.NilVal, hidden
	})
}
