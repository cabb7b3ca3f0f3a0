// Package report describes units and runs to people and programs: listings, the summary of plans, and the report of a run.
// It shows names, addresses and counts, and never a value.
package report

import (
	"fmt"
	"strings"
)

// MostNamed is how many units a message names. Past that a command is too long to copy.
const MostNamed = 50

// Abridge joins names for a message, and only counts those past MostNamed.
func Abridge(names []string) string {
	if len(names) > MostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:MostNamed], ", "), len(names)-MostNamed)
	}
	return strings.Join(names, ", ")
}
