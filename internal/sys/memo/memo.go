// Package memo computes a value once per key, however many goroutines ask for it.
package memo

import "sync"

// Map remembers results, errors included. Its zero value is ready to use.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]func() (V, error)
}

// Do returns the result for key, calling compute if this is the first request. compute must not ask for the same key.
func (m *Map[K, V]) Do(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	entry, ok := m.entries[key]
	if !ok {
		if m.entries == nil {
			m.entries = map[K]func() (V, error){}
		}
		entry = sync.OnceValues(compute)
		m.entries[key] = entry
	}
	m.mu.Unlock()
	return entry()
}

// Try is Do, except that an error reaches only those who are waiting for it: the next request computes again.
func (m *Map[K, V]) Try(key K, compute func() (V, error)) (V, error) {
	value, err := m.Do(key, compute)
	if err != nil {
		m.Forget(key)
	}
	return value, err
}

// Forget makes the next request for key compute it again.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}
