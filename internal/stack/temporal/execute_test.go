package temporal

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"furrow/internal/stack"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

func TestPlanAgainPassesOverOnlyAPlansLock(t *testing.T) {
	locked := func(operation string, age time.Duration) error {
		return &proc.ExitError{Code: 1, Stderr: fmt.Sprintf("Error: Error acquiring the state lock\n\nRequestID: other\nLock Info:\n"+
			"  ID:        4f-2a\n  Path:      \n  Operation: %s\n  Who:       a@b\n  Created:   %s\n", operation, time.Now().Add(-age).UTC())}
	}
	for name, test := range map[string]struct {
		first error
		lock  string
	}{
		"no lock":                 {nil, ""},
		"another failure":         {errors.New("no"), ""},
		"the lost plan's":         {locked("OperationTypePlan", time.Minute), "4f-2a"},
		"an apply's":              {locked("OperationTypeApply", time.Minute), ""},
		"a state command's":       {locked("state-mv", time.Minute), ""},
		"its own refused request": {locked("OperationTypePlan", -time.Hour), ""},
	} {
		var unlocked []bool
		_, lock, err := planAgain(engine.ParseArgs([]string{"plan"}), func(args engine.Args) (stack.Outcome, error) {
			if unlocked = append(unlocked, args.TurnsOff("-lock")); len(unlocked) > 1 {
				return stack.Outcome{}, nil
			}
			return stack.Outcome{}, test.first
		})
		want, wantErr := []bool{false}, test.first
		if test.lock != "" {
			want, wantErr = []bool{false, true}, nil
		}
		if lock != test.lock || !errors.Is(err, wantErr) || !slices.Equal(unlocked, want) {
			t.Errorf("%s: lock %q, error %v, ran without the lock: %v", name, lock, err, unlocked)
		}
	}
}
