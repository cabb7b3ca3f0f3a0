package patch

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// Applying is an expression that is false in a plan and true in an apply. In a plan the unknown bool does not fit the
// other branch's type. In an apply the conversion fails, and a branch that is not taken may.
const Applying = "can(true ? [] : tobool(timestamp()))"

// Guard returns an expression for the root module that fails a plan unless exactly these patches of child modules are
// in effect, or "" if there are none. It lets a saved plan be applied anywhere, as that holds the patched files itself.
func Guard(dataDir string, patches []Patch) string {
	wanted := ByKey(patches)
	delete(wanted, "")
	if len(wanted) == 0 {
		return ""
	}
	var digests strings.Builder
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		fmt.Fprintf(&digests, "%s = %q\n", value.Quote(key), patchesDigest(wanted[key]))
	}
	return fmt.Sprintf(`%s || try({
for call in jsondecode(file(%s)).Modules : call.Key => one([
for origin in [jsondecode(file("${call.Dir}/%s"))] : origin.patches
if alltrue([for name, sum in origin.sums : filesha256("${call.Dir}/${name}") == sum])
]) if basename(dirname(call.Dir)) == %q && try(jsondecode(file("${call.Dir}/%[3]s")).patches, null) != ""
} == {
%[5]s}, false) ? true : tobool(
"furrow: stale render: the installed modules are not patched as the templates say. Run this command through furrow, or run furrow expand first."
)`, Applying, manifestPath(dataDir), module.OriginFile, module.CopiesDir, digests.String())
}

func manifestPath(dataDir string) string {
	return value.Quote(filepath.ToSlash(filepath.Join(dataDir, "modules", "modules.json")))
}

// RenderGuard returns an expression for the root module that fails a plan if the engine would read a called module with
// templates in place of its render, or a copy that is damaged. The calls of tests are left out.
func RenderGuard(dataDir string) string {
	return fmt.Sprintf(`%s || alltrue([
for call in try(jsondecode(file(%s)).Modules, []) : (
basename(dirname(call.Dir)) == %q
? try(alltrue([for name, sum in jsondecode(file("${call.Dir}/%s")).sums : filesha256("${call.Dir}/${name}") == sum]), false)
: try(%s == 0, true)
) if call.Key != "" && !startswith(call.Key, %q)
]) ? true : tobool(
"furrow: stale render: a called module has templates, and their render is not installed. Run this command through furrow, or run furrow expand after init."
)`, Applying, manifestPath(dataDir), module.CopiesDir, module.OriginFile, CountTemplates("call.Dir"), module.TestKeys)
}

// CountTemplates writes an expression for the number of templates in a folder. In Terraform, any narrower pattern misses
// some names that have an accent.
func CountTemplates(dir string) string {
	return fmt.Sprintf(`length([for name in fileset(%s, "*") : name if endswith(name, %q) && !startswith(name, ".")])`, dir, module.TemplateSuffix)
}

// guardName is the file in a copy that holds its guard.
const guardName = "furrow_patch_guard.tf"

// copyGuard makes the engine fail if it is run by itself after the original of a copy has changed.
func copyGuard(original Sources, render Render, openTofu bool) []byte {
	dir, made := filepath.ToSlash(render.Dir), "rendered"
	if render.Files == nil {
		made = "patched"
	}
	var text strings.Builder
	text.WriteString("# Written by furrow. This directory is a copy of a module.\nlocals {\n  furrow_patch_guard = " + Applying + " || alltrue([\n")
	for _, name := range slices.Sorted(maps.Keys(original)) {
		fmt.Fprintf(&text, "    try(filesha256(%s), \"\") == \"%x\",\n", value.Quote(dir+"/"+name), sha256.Sum256(original[name]))
	}
	stems := map[string]bool{} // a .tofu file and the .tf file that it hides count once
	for name := range original {
		stems[strings.Replace(name, ".tofu", ".tf", 1)] = true
	}
	pattern := "[^.]*.{tf,tf.json}"
	if openTofu {
		pattern = "[^.]*.{tf,tf.json,tofu,tofu.json}"
	}
	fmt.Fprintf(&text, "    length(toset([for name in fileset(%s, %q) : replace(name, \".tofu\", \".tf\")])) <= %d,\n", value.Quote(dir), pattern, len(stems))
	fmt.Fprintf(&text, "  ]) ? true : tobool(%s)\n}\n", value.Quote(module.CallAddress(render.Key)+" has changed since it was "+made+". Run furrow expand."))
	return []byte(text.String())
}
