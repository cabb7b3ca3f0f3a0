// Package seeded makes the property tests of a package that imports it try the same cases on every run. RAPID_SEED or
// -rapid.seed chooses others, and a seed of 0 random ones.
package seeded

import (
	"flag"
	"os"

	_ "pgregory.net/rapid" // it defines the flag
)

func init() {
	if os.Getenv("RAPID_SEED") == "" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			panic(err)
		}
	}
}
