// Package temporal runs the units of a stack on workers, as the activities of a Temporal workflow.
//
// The workflow knows units by number only. All else, which may be large or secret, is in a run's artifacts:
//
//	RUN/run                     what to run: a runRecord
//	RUN/graph-PAGE              the edges, for the workflow
//	RUN/halt                    present once --fail-fast has struck, or the run is cancelled
//	RUN/UNIT.approved           the saved plan that the unit is to apply or show
//	RUN/UNIT.begun              present once a worker has begun a command that must not be repeated
//	RUN/UNIT.planned            the unit's planned outputs, for its dependents
//	RUN/UNIT.ATTEMPT.log-CHUNK  what it has printed so far
//	RUN/UNIT.ATTEMPT.end        how it ended
//	RUN/answer                  only in the check before a run: the worker that could write here
package temporal

import (
	"strings"
	"time"

	"furrow/internal/stack"
	"furrow/internal/unit/approval"
)

// formatVersion covers the artifacts, the payloads and the workflow's logic: a change to any of them raises it.
// The runs in testdata must stay readable.
const formatVersion = 1

// Settings is the client's command line, from which a worker sets up its own. It may hold secrets.
type Settings struct {
	Argv  []string `json:"argv"` // as typed, for messages
	Flags []Flag   `json:"flags"`
	// Purpose is equal for runs that leave the same files in a checkout.
	Purpose string `json:"purpose"`

	Legacy      bool `json:"legacy,omitempty"`
	Color       bool `json:"color,omitempty"`
	Interactive bool `json:"interactive,omitempty"`

	Root       string `json:"root"` // of the client's checkout
	Dir        string `json:"dir"`  // the start directory, from the root and with slashes
	ProcessDir string `json:"process_dir"`
	// Stacks are the directories, from the root, of the stack files outside Dir whose generated units the run needs.
	Stacks []string `json:"stacks,omitempty"`
}

// Move turns a path into the client's checkout, which text is or has after "=", into one into the checkout at root.
func (s Settings) Move(text, root string) string { return move(text, s.Root, root) }

func move(text, from, to string) string {
	before, after, found := strings.Cut(text, from)
	if !found || before != "" && !strings.HasSuffix(before, "=") || after != "" && after[0] != '/' && after[0] != '\\' {
		return text
	}
	return before + to + strings.ReplaceAll(after, `\`, "/")
}

// Flag is a flag, or an environment variable that stands for one.
type Flag struct {
	Name     string `json:"name"`
	Spelling string `json:"spelling"`
	Text     string `json:"text"`
}

// runRecord is all that a worker, or a client that attaches, needs to know of a run.
type runRecord struct {
	Origin   Origin       `json:"origin"`
	Settings Settings     `json:"settings"`
	Schedule stack.Record `json:"schedule"`
	Saving   stack.Saving `json:"saving"` // with the client's folders
	Jobs     map[int]job  `json:"jobs"`   // by the unit's position in Schedule
}

// job is a unit that runs.
type job struct {
	Task     stack.Task     `json:"task"`               // with Path from the checkout's root, and no Upstream
	Upstream map[string]int `json:"upstream,omitempty"` // the units whose planned outputs it sees, by preview.Key
	Approved bool           `json:"approved,omitempty"` // the client has handed over its saved plan
}

// endRecord is how one attempt at a unit ended.
type endRecord struct {
	Outcome stack.Outcome  `json:"outcome"` // without the planned outputs
	Failure *stack.Failure `json:"failure,omitempty"`
	Started time.Time      `json:"started"`
	Ended   time.Time      `json:"ended"`

	Lock string `json:"lock,omitempty"` // the ID of a state lock that a repeated plan passed over

	Chunks int     `json:"chunks,omitempty"` // of the log, before Log
	Log    []piece `json:"log,omitempty"`

	// Plans and JSON are the files that the unit added to the folders of stack.Saving, or changed there.
	Plans approval.Files `json:"plans,omitempty"`
	JSON  approval.Files `json:"json,omitempty"`
}
