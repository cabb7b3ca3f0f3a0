package engine

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/sys/proc"
)

// Error is a call that the engine refused or failed. Use errors.Is with a [Cause] to learn why.
type Error struct {
	Diagnostics []Diagnostic
	wrapped     error // it has a *proc.ExitError in it
}

func classify(err error) error {
	exit, failed := errors.AsType[*proc.ExitError](err)
	if !failed {
		return err
	}
	found := parseDiagnostics(exit.Stderr)
	if len(found) == 0 { // under -json they are on standard output
		found = parseDiagnostics(exit.Stdout)
	}
	if len(found) == 0 { // a few errors have no heading
		found = []Diagnostic{{Detail: strings.Join(strings.Fields(WithoutColor(exit.Stderr)), " ")}}
	}
	return &Error{Diagnostics: found, wrapped: err}
}

func (e *Error) Error() string { return e.wrapped.Error() }
func (e *Error) Unwrap() error { return e.wrapped }

// Is reports whether target is a Cause that one of the diagnostics has.
func (e *Error) Is(target error) bool {
	cause, ok := target.(Cause) //nolint:errorlint // this is the comparison that errors.Is makes
	return ok && slices.ContainsFunc(e.Diagnostics, func(d Diagnostic) bool { return d.Has(cause) })
}

// Diagnostics lists the errors that the engine printed before it failed with err.
func Diagnostics(err error) []Diagnostic {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Diagnostics
	}
	return nil
}

// A Cause is a kind of failure that furrow acts on. The engines have no error codes, so this file knows their words.
type Cause string

func (c Cause) Error() string { return string(c) }

// The causes.
const (
	ErrNeedsInit         Cause = "the directory needs init"
	ErrBackendChanged    Cause = "the backend's settings differ from those of the last init"
	ErrDamagedRecord     Cause = "the backend's saved settings cannot be read"
	ErrNoBucket          Cause = "the state's bucket does not exist"
	ErrRefusedDependsOn  Cause = "a module that configures providers has depends_on, count or for_each"
	ErrProviderInstall   Cause = "a provider could not be installed"
	ErrNoProviderVersion Cause = "no version of a provider meets its constraints"
	ErrLocked            Cause = "the state's lock could not be taken"
	ErrStalePlan         Cause = "the state has changed since the plan"
	ErrOtherState        Cause = "the saved plan is for another state"
	ErrOtherVariables    Cause = "a variable has another value than in the saved plan"
	ErrCannotSavePlan    Cause = "the backend cannot save a plan"
	ErrUnknownKey        Cause = "something that a plan must know, such as a count, is known only after apply"
	ErrNeedsStaticValue  Cause = "something that is evaluated before the plan lacks a value"
	ErrMoveOutsideTarget Cause = "the targets reach only one end of a move"
	ErrFailedRead        Cause = "a data source or a file could not be read"
	ErrNoSchema          Cause = "a provider's schema lacks a type that is in the state"
)

// words holds, for each cause, a pattern for a diagnostic's summary, a line break, and its detail.
var words = map[Cause]string{
	ErrNeedsInit: `^(Backend initialization required|Inconsistent dependency lock file|Required plugins are not installed|` +
		`Missing required provider|Module not installed|Module source has changed|Module version requirements have changed|` +
		`Unreadable module directory|\S+: (there is no package for|the cached package for))`,
	ErrBackendChanged:    `^Backend configuration changed`,
	ErrDamagedRecord:     `Failed to load`,
	ErrNoBucket:          `NoSuchBucket|bucket (doesn't|does not) exist`,
	ErrRefusedDependsOn:  `^Module is incompatible with count`,
	ErrProviderInstall:   `^Failed to (install|validate installed) provider|text file busy`,
	ErrNoProviderVersion: `^Failed to (query available|resolve) provider packages`,
	ErrLocked:            `^Error (acquiring the state lock|locking state)`,
	ErrStalePlan:         `^Saved plan is stale`,
	ErrOtherState:        `^Saved plan does not match the given state`,
	ErrOtherVariables:    `^(Mismatch between input and plan variable value|Can't change variable when applying a saved plan)`,
	ErrCannotSavePlan:    `^Saving a generated plan is`,
	ErrUnknownKey:        `(?i)until (the )?apply|during (the )?apply|only after apply|(not|must be) (yet )?(wholly )?known|unknown (value|key|instance)|is unknown`,
	ErrNeedsStaticValue:  `^.*(Unable to compute static value|static context|[Cc]onst variable|Failed to request input from user for variable)`,
	ErrMoveOutsideTarget: `^.*excluded by targeting`,
	ErrFailedRead:        `no file exists at`,
	ErrNoSchema:          `no schema available for .* while reading state|no schema found for|missing schema for|provider does not support resource type`,
}

// readAddress matches the address of a data source or an ephemeral resource.
const readAddress = `^(module\.[^.\[]+(\[(\d+|"([^"\\]|\\.)*")\])?\.)*(data|ephemeral)\.`

// Has reports whether the diagnostic has this cause.
func (d Diagnostic) Has(cause Cause) bool {
	return regexp.MustCompile(words[cause]).MatchString(d.Summary+"\n"+d.Detail) ||
		cause == ErrFailedRead && regexp.MustCompile(readAddress).MatchString(d.Address)
}

// PendingMoves lists the targets that the engine asks for with ErrMoveOutsideTarget. Only the state tells which moves
// are pending, and they may be declared in any module, or be implied by a new count.
func PendingMoves(err error) (addresses []string) {
	if !errors.Is(err, ErrMoveOutsideTarget) {
		return nil
	}
	for _, found := range regexp.MustCompile(`(?m)^\s+-target="(.+)"\r?$`).FindAllStringSubmatch(proc.Stderr(err), -1) {
		addresses = append(addresses, strings.ReplaceAll(found[1], `\"`, `"`))
	}
	return addresses
}

// FoundChanges reports whether err is only the exit code with which a plan under -detailed-exitcode reports changes.
// The Go runtime ends a crashed engine with the same code.
func (i Invocation) FoundChanges(err error) bool {
	return proc.ExitCode(err) == 2 && i.Args.Has("-detailed-exitcode") && !Crashed(err)
}

// Crashed reports whether the Go runtime ended the engine.
func Crashed(err error) bool { return strings.Contains(proc.Stderr(err), "\ngoroutine ") }
