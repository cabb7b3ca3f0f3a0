package patch

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// applying is an expression that is false in a plan and true in an apply. In a plan the unknown bool does not fit the
// other branch's type. In an apply the conversion fails, and a branch that is not taken may.
const applying = "can(true ? [] : tobool(timestamp()))"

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
		fmt.Fprintf(&digests, "%s = %q\n", hclString(key), patchesDigest(wanted[key]))
	}
	return fmt.Sprintf(`%s || try({
for call in jsondecode(file(%s)).Modules :
call.Key => jsondecode(file("${call.Dir}/%s")).patches if basename(dirname(call.Dir)) == %q
} == {
%s}, false) ? true : tobool(
"furrow: stale render: the installed modules are not patched as the templates say. Run this command through furrow, or run furrow expand first."
)`, applying, hclString(filepath.ToSlash(filepath.Join(dataDir, "modules", "modules.json"))), originName, copiesDir, digests.String())
}
