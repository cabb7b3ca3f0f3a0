// Package gctune makes garbage collection rarer, when it is imported. Parsing makes much garbage and keeps little, so
// that costs little memory.
//
// It is a package of its own, with no heavy import, so that it is initialized before the cloud SDKs. Their
// initialization alone would set off two collections, which is a tenth of furrow's work in the run of one unit.
package gctune

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	usualPercent, mostPercent = 100, 400
	// mostGarbage is how much may pile up between two collections, unless Go would allow more by itself.
	mostGarbage = 160 << 20
)

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(mostPercent)
		afterCollection()
	}
}

// afterCollection has each collection set the next one by what it has kept, so that a large value is not held five times.
func afterCollection() {
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetGCPercent(int(max(usualPercent, min(mostPercent, 100*mostGarbage/(live[0].Value.Uint64()+1)))))
		afterCollection()
	}, struct{}{})
}
