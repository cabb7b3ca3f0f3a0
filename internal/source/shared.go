package source

import (
	"strings"

	"furrow/internal/sys/memo"
	"furrow/internal/sys/proc"
)

// shared computes each value once for all units. A failure is shared only between units with one environment,
// because another may have the credentials that were missing, and only while they wait for it, so that a retry
// really tries again.
type shared[V any] struct {
	attempts memo.Map[attemptKey, attempt[V]]
}

type attemptKey struct {
	name string
	env  string // a checksum; empty for the attempt that all environments share
}

type attempt[V any] struct {
	value V
	env   string // the checksum of the environment in which it was made
}

func (s *shared[V]) do(name string, env proc.Env, compute func() (V, error)) (V, error) {
	own := checksum([]byte(strings.Join(env.List(), "\x00")))
	try := func(key attemptKey) (attempt[V], error) {
		return s.attempts.Try(key, func() (attempt[V], error) {
			value, err := compute()
			return attempt[V]{value, own}, err
		})
	}
	result, err := try(attemptKey{name: name})
	if err != nil && result.env != own {
		result, err = try(attemptKey{name: name, env: own})
	}
	return result.value, err
}
