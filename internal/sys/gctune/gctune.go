// Package gctune makes garbage collection rarer, when it is imported. Parsing makes much garbage and keeps little, so
// that costs little memory.
//
// It is a package of its own, with no heavy import, so that it is initialized before the cloud SDKs. Their
// initialization alone would set off two collections, which is a tenth of furrow's work in the run of one unit.
package gctune

import (
	"os"
	"runtime/debug"
)

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
