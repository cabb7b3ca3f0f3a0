package temporal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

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

// shelf is the artifacts of one run.
type shelf struct {
	store *Store
	run   string
}

func (s shelf) reference() reference {
	return reference{Version: formatVersion, Artifacts: s.store.Address(), Run: s.run}
}

type envelope[T any] struct {
	Version int `json:"version"`
	Content T   `json:"content"`
}

func save[T any](ctx context.Context, s shelf, key string, content T) error {
	data, err := json.Marshal(envelope[T]{formatVersion, content})
	if err != nil {
		return err
	}
	return s.store.Put(ctx, s.run+"/"+key, data)
}

func load[T any](ctx context.Context, s shelf, key string) (content T, err error) {
	data, err := s.store.Get(ctx, s.run+"/"+key)
	if err != nil {
		return content, err
	}
	var stored envelope[T]
	switch err := json.Unmarshal(data, &stored); {
	case stored.Version > 0 && stored.Version != formatVersion:
		return content, otherVersion(stored.Version)
	case err != nil || stored.Version == 0: // the parser's message could quote a secret
		return content, fmt.Errorf("the artifact %s/%s in %s is damaged", s.run, key, s.store.Address())
	}
	return stored.Content, nil
}

func (s shelf) has(ctx context.Context, key string) (bool, error) {
	_, err := s.store.Get(ctx, s.run+"/"+key)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

var errOtherVersion = errors.New("use one release of furrow on the client and on all workers")

func otherVersion(version int) error {
	return fmt.Errorf("the run has format version %d, and this furrow reads %d: %w", version, formatVersion, errOtherVersion)
}
