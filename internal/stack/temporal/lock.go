package temporal

import (
	"errors"
	"regexp"
	"time"

	"furrow/internal/stack"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// planAgain repeats a plan whose worker was lost, perhaps with the state's lock. It passes over the lock only if a plan
// holds it, for then no apply does, and returns the ID of that lock.
func planAgain(args engine.Args, run func(engine.Args) (stack.Outcome, error)) (_ stack.Outcome, lock string, _ error) {
	began := time.Now()
	outcome, err := run(args.Without("-lock-timeout").With("-lock-timeout=0s"))
	if lock = lockOfPlan(err, began); lock != "" {
		outcome, err = run(args.Without("-lock").With("-lock=false"))
	}
	return outcome, lock, err
}

var lockInfo = regexp.MustCompile(`(?s)Lock Info:.*?ID: +([\w-]+).*?Operation: +([\w-]+).*?Created: +([-\d]+ [\d:.]+ [-+]\d+)`)

// lockOfPlan returns the ID of the lock that an engine failed to get, if a plan took it before a time. Some backends
// describe the refused request in place of the holder, and only its time tells the two apart.
func lockOfPlan(err error, before time.Time) string {
	exit, ok := errors.AsType[*proc.ExitError](err)
	if !ok {
		return ""
	}
	info := lockInfo.FindStringSubmatch(exit.Stderr + exit.Stdout)
	if info == nil || info[2] != "OperationTypePlan" {
		return ""
	}
	if created, err := time.Parse("2006-01-02 15:04:05 -0700", info[3]); err != nil || !created.Before(before) {
		return ""
	}
	return info[1]
}
