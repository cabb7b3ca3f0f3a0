// Package funcs holds the tables of built-in functions: Terraform 0.15.3's, which
// terragrunt.hcl gets, and the engine's, which templates get.
package funcs

import (
	"maps"
	"sync"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	tffuncs "github.com/hashicorp/terraform/lang/funcs"
	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// base returns a new table of Terraform 0.15.3's functions, with those of laterTable. File functions resolve paths
// against dir. templatefile looks functions up in the returned table, so it sees what the caller adds or removes.
func base(dir string) map[string]function.Function {
	table := withFiles(terraformTable(), dir)
	maps.Copy(table, laterTable())
	table["templatefile"] = tffuncs.MakeTemplateFileFunc(dir, func() map[string]function.Function { return table })
	return table
}

// withFiles returns a copy of table that also has the functions of fileTable, for dir.
func withFiles(table map[string]function.Function, dir string) map[string]function.Function {
	table = maps.Clone(table)
	for name, bind := range fileTable() {
		table[name] = bind(dir)
	}
	return table
}

// fileTable holds the functions that depend on a directory, except templatefile.
var fileTable = sync.OnceValue(func() map[string]func(dir string) function.Function {
	return map[string]func(string) function.Function{
		"file":             func(dir string) function.Function { return tffuncs.MakeFileFunc(dir, false) },
		"filebase64":       func(dir string) function.Function { return tffuncs.MakeFileFunc(dir, true) },
		"filebase64sha256": tffuncs.MakeFileBase64Sha256Func,
		"filebase64sha512": tffuncs.MakeFileBase64Sha512Func,
		"fileexists":       tffuncs.MakeFileExistsFunc,
		"filemd5":          tffuncs.MakeFileMd5Func,
		"fileset":          tffuncs.MakeFileSetFunc,
		"filesha1":         tffuncs.MakeFileSha1Func,
		"filesha256":       tffuncs.MakeFileSha256Func,
		"filesha512":       tffuncs.MakeFileSha512Func,
	}
})

// terraformTable holds the functions of Terraform 0.15.3 that need no directory.
var terraformTable = sync.OnceValue(func() map[string]function.Function {
	return map[string]function.Function{
		"abs":              stdlib.AbsoluteFunc,
		"abspath":          tffuncs.AbsPathFunc,
		"alltrue":          tffuncs.AllTrueFunc,
		"anytrue":          tffuncs.AnyTrueFunc,
		"base64decode":     tffuncs.Base64DecodeFunc,
		"base64encode":     tffuncs.Base64EncodeFunc,
		"base64gzip":       tffuncs.Base64GzipFunc,
		"base64sha256":     tffuncs.Base64Sha256Func,
		"base64sha512":     tffuncs.Base64Sha512Func,
		"basename":         tffuncs.BasenameFunc,
		"bcrypt":           tffuncs.BcryptFunc,
		"can":              tryfunc.CanFunc,
		"ceil":             stdlib.CeilFunc,
		"chomp":            stdlib.ChompFunc,
		"chunklist":        unifying(stdlib.ChunklistFunc),
		"cidrhost":         tffuncs.CidrHostFunc,
		"cidrnetmask":      tffuncs.CidrNetmaskFunc,
		"cidrsubnet":       tffuncs.CidrSubnetFunc,
		"cidrsubnets":      tffuncs.CidrSubnetsFunc,
		"coalesce":         tffuncs.CoalesceFunc,
		"coalescelist":     stdlib.CoalesceListFunc,
		"compact":          stdlib.CompactFunc,
		"concat":           stdlib.ConcatFunc,
		"contains":         stdlib.ContainsFunc,
		"csvdecode":        stdlib.CSVDecodeFunc,
		"defaults":         tffuncs.DefaultsFunc,
		"dirname":          tffuncs.DirnameFunc,
		"distinct":         unifying(stdlib.DistinctFunc),
		"element":          stdlib.ElementFunc,
		"flatten":          around(stdlib.FlattenFunc, flattenKnownShapes),
		"floor":            stdlib.FloorFunc,
		"format":           limited(stdlib.FormatFunc, paddingSize),
		"formatdate":       stdlib.FormatDateFunc,
		"formatlist":       limited(stdlib.FormatListFunc, paddingSize),
		"indent":           limited(stdlib.IndentFunc, indentSize),
		"index":            tffuncs.IndexFunc,
		"join":             limited(stdlib.JoinFunc, separatorsSize),
		"jsondecode":       refusing(stdlib.JSONDecodeFunc, 0, isTooDeep, "the text is nested too deeply"),
		"jsonencode":       stdlib.JSONEncodeFunc,
		"keys":             stdlib.KeysFunc,
		"length":           tffuncs.LengthFunc,
		"list":             tffuncs.ListFunc,
		"log":              stdlib.LogFunc,
		"lookup":           tffuncs.LookupFunc,
		"lower":            stdlib.LowerFunc,
		"map":              tffuncs.MapFunc,
		"matchkeys":        around(tffuncs.MatchkeysFunc, whollyKnown),
		"max":              stdlib.MaxFunc,
		"md5":              tffuncs.Md5Func,
		"merge":            stdlib.MergeFunc,
		"min":              stdlib.MinFunc,
		"nonsensitive":     tffuncs.NonsensitiveFunc,
		"one":              tffuncs.OneFunc,
		"parseint":         stdlib.ParseIntFunc,
		"pathexpand":       tffuncs.PathExpandFunc,
		"pow":              stdlib.PowFunc,
		"range":            stdlib.RangeFunc,
		"regex":            stdlib.RegexFunc,
		"regexall":         stdlib.RegexAllFunc,
		"replace":          limited(tffuncs.ReplaceFunc, replacementsSize),
		"reverse":          stdlib.ReverseListFunc,
		"rsadecrypt":       tffuncs.RsaDecryptFunc,
		"sensitive":        tffuncs.SensitiveFunc,
		"setintersection":  unifying(stdlib.SetIntersectionFunc),
		"setproduct":       limited(unifying(stdlib.SetProductFunc), productSize),
		"setsubtract":      unifying(stdlib.SetSubtractFunc),
		"setunion":         unifying(stdlib.SetUnionFunc),
		"sha1":             tffuncs.Sha1Func,
		"sha256":           tffuncs.Sha256Func,
		"sha512":           tffuncs.Sha512Func,
		"signum":           stdlib.SignumFunc,
		"slice":            stdlib.SliceFunc,
		"sort":             stdlib.SortFunc,
		"split":            stdlib.SplitFunc,
		"strrev":           stdlib.ReverseFunc,
		"substr":           stdlib.SubstrFunc,
		"sum":              tffuncs.SumFunc,
		"textdecodebase64": tffuncs.TextDecodeBase64Func,
		"textencodebase64": tffuncs.TextEncodeBase64Func,
		"timeadd":          stdlib.TimeAddFunc,
		"timestamp":        tffuncs.TimestampFunc,
		"title":            stdlib.TitleFunc,
		"tobool":           tffuncs.MakeToFunc(cty.Bool),
		"tolist":           tffuncs.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"tomap":            tffuncs.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
		"tonumber":         tffuncs.MakeToFunc(cty.Number),
		"toset":            tffuncs.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"tostring":         tffuncs.MakeToFunc(cty.String),
		"transpose":        tffuncs.TransposeFunc,
		"trim":             stdlib.TrimFunc,
		"trimprefix":       stdlib.TrimPrefixFunc,
		"trimspace":        stdlib.TrimSpaceFunc,
		"trimsuffix":       stdlib.TrimSuffixFunc,
		"try":              tryfunc.TryFunc,
		"upper":            stdlib.UpperFunc,
		"urlencode":        tffuncs.URLEncodeFunc,
		"uuid":             tffuncs.UUIDFunc,
		"uuidv5":           tffuncs.UUIDV5Func,
		"values":           stdlib.ValuesFunc,
		"yamldecode":       yamlDecode(),
		"yamlencode":       ctyyaml.YAMLEncodeFunc,
		"zipmap":           stdlib.ZipmapFunc,
	}
})
