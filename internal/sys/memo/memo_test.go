package memo

import (
	"errors"
	"slices"
	"testing"
)

func TestOnlyDoRemembersAnError(t *testing.T) {
	var m Map[string, int]
	attempts := func(key string, request func(string, func() (int, error)) (int, error)) (results []int) {
		calls := 0
		for range 3 {
			result, _ := request(key, func() (int, error) {
				if calls++; calls == 1 {
					return calls, errors.New("the first call fails")
				}
				return calls, nil
			})
			results = append(results, result)
		}
		return results
	}
	if got := attempts("do", m.Do); !slices.Equal(got, []int{1, 1, 1}) {
		t.Errorf("Do gave %v", got)
	}
	if got := attempts("try", m.Try); !slices.Equal(got, []int{1, 2, 2}) {
		t.Errorf("Try gave %v", got)
	}
}

func TestAFailureKeepsANewerEntry(t *testing.T) {
	var m Map[string, int]
	_, _ = m.Try("key", func() (int, error) {
		m.Forget("key")
		_, _ = m.Do("key", func() (int, error) { return 1, nil })
		return 0, errors.New("too late")
	})
	if got, _ := m.Do("key", func() (int, error) { return 2, nil }); got != 1 {
		t.Errorf("got %d, so the newer entry was forgotten", got)
	}
}
