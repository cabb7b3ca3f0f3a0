// Package temporal runs the units of a stack on workers, as the activities of a Temporal workflow.
//
// The workflow knows units by number only. All else, which may be large or secret, is in a run's artifacts:
//
//	pending/RUN                 a lease, present until the run's secrets have been deleted
//	RUN/run                     what to run: a runRecord
//	RUN/graph-PAGE              the edges, for the workflow
//	RUN/halt                    present once --fail-fast has struck, or the run is cancelled
//	RUN/UNIT.approved           the saved plan that the unit is to apply or show
//	RUN/UNIT.begun              present once a worker has begun a command that must not be repeated
//	RUN/UNIT.findings           what rules with more_than found in the plans that it has set out to apply
//	RUN/UNIT.planned            the unit's planned outputs, for its dependents
//	RUN/UNIT.ATTEMPT.log-CHUNK  what it has printed so far
//	RUN/UNIT.ATTEMPT.plans      its plan, if that is for a review and is not to be kept
//	RUN/UNIT.ATTEMPT.end        how it ended
//	RUN/answer                  only in the check before a run: the worker that could write here
package temporal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"furrow/internal/stack"
	"furrow/internal/unit/approval"
)

// formatVersion covers the artifacts, the payloads and the workflow's logic: a change to any of them raises it.
// The runs in testdata must stay readable. Version 2 added the scope of a job, and the deletion of secrets.
const formatVersion = 2

func isKnownVersion(version int) bool { return version >= 1 && version <= formatVersion }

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

// at returns the settings for the checkout at root, with absolute directories.
func (s Settings) at(root string) Settings {
	s.Flags = slices.Clone(s.Flags)
	for i, flag := range s.Flags {
		if flag.Name != "feature" {
			s.Flags[i].Text = s.move(flag.Text, root)
		}
	}
	s.Root, s.Dir, s.ProcessDir = root, filepath.Join(root, filepath.FromSlash(s.Dir)), filepath.Join(root, filepath.FromSlash(s.ProcessDir))
	return s
}

// move turns a path into the client's checkout, which text is or has after "=", into one into the checkout at root.
func (s Settings) move(text, root string) string { return move(text, s.Root, root) }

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
	Jobs     map[int]job  `json:"jobs"`   // by the unit's position in Schedule; nil once the run has ended
}

// job is a unit that runs.
type job struct {
	Task     stack.Task     `json:"task"`               // with Path from the checkout's root, and no Upstream
	Upstream map[string]int `json:"upstream,omitempty"` // the units whose planned outputs it sees, by preview.Key
	Approved bool           `json:"approved,omitempty"` // the client has handed over its saved plan
	// Scope is what the unit sets out to do in the client's environment, which decided the order and the approval.
	Scope []string `json:"scope,omitempty"`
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
	// PlansApart says that Plans is in an artifact of its own, which is deleted when the client has it.
	PlansApart bool `json:"plans_apart,omitempty"`
}

// newID names a run. Names sort by time.
func newID(kind string) string {
	return fmt.Sprintf("%s-%s-%s", time.Now().UTC().Format("20060102-150405"), kind, strings.ToLower(rand.Text()[:8]))
}

// reference locates a run's artifacts. It is all that Temporal learns of them.
type reference struct {
	Version   int    `json:"version"`
	Artifacts string `json:"artifacts"`
	Run       string `json:"run"`
}

const (
	runKey    = "run"
	haltKey   = "halt"
	answerKey = "answer"
)

func pageKey(page int) string     { return fmt.Sprintf("graph-%d", page) }
func approvedKey(unit int) string { return fmt.Sprintf("%d.approved", unit) }
func begunKey(unit int) string    { return fmt.Sprintf("%d.begun", unit) }
func plannedKey(unit int) string  { return fmt.Sprintf("%d.planned", unit) }

// attempt is one try at a unit, numbered from 1.
type attempt struct{ unit, number int }

func (a attempt) logKey(chunk int) string {
	return fmt.Sprintf("%d.%d.log-%d", a.unit, a.number, chunk)
}
func (a attempt) endKey() string { return fmt.Sprintf("%d.%d.end", a.unit, a.number) }

func (a attempt) plansKey() string { return fmt.Sprintf("%d.%d.plans", a.unit, a.number) }

// artifacts is the part of a store that belongs to one run.
type artifacts struct {
	store   *Store
	run     string
	version int // of the format in which the run was started
}

func (s artifacts) reference() reference {
	return reference{Version: s.version, Artifacts: s.store.Address(), Run: s.run}
}

type envelope[T any] struct {
	Version int `json:"version"`
	Content T   `json:"content"`
}

func save[T any](ctx context.Context, s artifacts, key string, content T) error {
	data, err := json.Marshal(envelope[T]{s.version, content})
	if err != nil {
		return err
	}
	return s.store.Put(ctx, s.run+"/"+key, data)
}

func load[T any](ctx context.Context, s artifacts, key string) (content T, err error) {
	data, err := s.store.Get(ctx, s.run+"/"+key)
	if err != nil {
		return content, err
	}
	var stored envelope[T]
	switch err := json.Unmarshal(data, &stored); {
	case stored.Version > 0 && !isKnownVersion(stored.Version):
		return content, otherVersion(stored.Version)
	case err != nil || stored.Version == 0: // the parser's message could quote a secret
		return content, fmt.Errorf("the artifact %s/%s in %s is damaged", s.run, key, s.store.Address())
	}
	return stored.Content, nil
}

func (s artifacts) has(ctx context.Context, key string) (bool, error) {
	_, err := s.store.Get(ctx, s.run+"/"+key)
	if errors.Is(err, errNotFound) {
		return false, nil
	}
	return err == nil, err
}

var errOtherVersion = errors.New("use one release of furrow on the client and on all workers")

func otherVersion(version int) error {
	return fmt.Errorf("the run has format version %d, and this furrow reads up to %d: %w", version, formatVersion, errOtherVersion)
}
