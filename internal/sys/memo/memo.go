// Package memo computes a value once per key, however many goroutines ask for it.
package memo

import "sync"

// Map remembers results, errors included. Its zero value is ready to use.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct{ result func() (V, error) }

// Do returns the result for key, calling compute if this is the first request. compute must not ask for the same key.
func (m *Map[K, V]) Do(key K, compute func() (V, error)) (V, error) {
	return m.entry(key, compute).result()
}

// Try is Do, except that an error reaches only the callers that are waiting for it: the next request computes again.
func (m *Map[K, V]) Try(key K, compute func() (V, error)) (V, error) {
	e := m.entry(key, compute)
	value, err := e.result()
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.entries[key] == e { // another caller may have started a new computation since
			delete(m.entries, key)
		}
	}
	return value, err
}

func (m *Map[K, V]) entry(key K, compute func() (V, error)) *entry[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, ok := m.entries[key]
	if !ok {
		if m.entries == nil {
			m.entries = map[K]*entry[V]{}
		}
		e = &entry[V]{sync.OnceValues(compute)}
		m.entries[key] = e
	}
	return e
}

// Forget makes the next request for key compute it again.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}
