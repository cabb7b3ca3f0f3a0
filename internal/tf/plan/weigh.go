package plan

import (
	"regexp"

	"furrow/internal/sys/console"
)

// The engine indents every value, so none can pass for one of these lines.
var (
	// The legend of a plan's symbols runs from the first of these lines to the second.
	legendBegins = regexp.MustCompile(`^\S+ used the selected providers`)
	legendEnds   = regexp.MustCompile(`^\S+ (will perform|planned) the following actions|^  # `)

	newsLine = regexp.MustCompile(`^(\S+ will perform the following actions|Plan: |Changes to Outputs:|Note: Objects have changed outside|` +
		`\S.*: (Creating|Modifying|Destroying|Importing)\.\.\.)`)
	noiseLine = regexp.MustCompile(`^(\S.*: (Refreshing state\.\.\.|Reading\.\.\.|Read complete after|Preparing import\.\.\.)|` +
		`(Acquiring|Releasing) state lock|─+$)`)
)

// Weigher returns a function that tells how much each line matters of what one plan or apply prints.
func Weigher() func(line string) console.Weight {
	inLegend := false
	return func(line string) console.Weight {
		inLegend = (inLegend || legendBegins.MatchString(line)) && !legendEnds.MatchString(line)
		switch {
		case newsLine.MatchString(line):
			inLegend = false
			return console.News
		case inLegend || noiseLine.MatchString(line):
			return console.Noise
		}
		return console.Ordinary
	}
}
