package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"golang.org/x/sync/errgroup"

	"furrow/internal/source"
	"furrow/internal/sys/console"
)

// A run's secrets are deleted by the first of three parties that can:
//
//   - Its workflow, as the last step, deletes all but the plans of a review, which the client may not have fetched yet.
//   - Its client, when the run has ended, deletes the rest, and then its lease.
//   - The next client does so for each run that has ended and whose lease is no longer renewed.

const (
	leaseFolder   = "pending"
	leaseInterval = 3 * time.Second
	leaseLife     = 10 * time.Second
)

var errPlansGone = errors.New("the plans of this --review have been deleted from the artifacts: plan again")

// lease marks a run whose artifacts may hold secrets. Its client renews it.
type lease struct {
	Server    string    `json:"server"`
	Namespace string    `json:"namespace"`
	Renewed   time.Time `json:"renewed"`
}

func (s artifacts) leaseKey() string { return leaseFolder + "/" + s.run }

func (s artifacts) lease(ctx context.Context) (l lease, _ error) {
	data, err := s.store.Get(ctx, s.leaseKey())
	if err != nil {
		return l, err
	}
	return l, json.Unmarshal(data, &l)
}

// hold takes the lease of a run, before any secret is stored, and renews it until stop is called.
func (c *Connection) hold(ctx context.Context, s artifacts) (stop func(), _ error) {
	renew := func() error {
		data, _ := json.Marshal(lease{c.Address, c.namespace, time.Now()}) // the type always encodes
		return s.store.Put(context.WithoutCancel(ctx), s.leaseKey(), data)
	}
	if err := renew(); err != nil {
		return nil, err
	}
	return every(leaseInterval, func() { _ = renew() }), nil // a lapse matters only once the run has ended
}

// release deletes the secrets of a run that has ended, and then its lease.
func (c *Connection) release(ctx context.Context, s artifacts) {
	ctx = context.WithoutCancel(ctx)
	err := s.purge(ctx, ".approved", ".planned", ".plans")
	if err == nil {
		err = s.store.Delete(ctx, s.leaseKey())
	}
	if err != nil {
		c.log.Warn("The artifacts of the run " + s.run + " may still hold secrets, which the next run tries to delete: " + err.Error())
	}
}

// releaseIfAbandoned releases a run that has ended, or never began, and whose client is gone.
func (c *Connection) releaseIfAbandoned(ctx context.Context, s artifacts) {
	l, err := s.lease(ctx)
	if err != nil || time.Since(l.Renewed) < leaseLife {
		return
	}
	described, err := c.client.DescribeWorkflow(ctx, s.run, "")
	unknown := isGone(err) && l.Server == c.Address && l.Namespace == c.namespace // another server may share the store
	if unknown || err == nil && described.Status != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
		c.release(ctx, s)
	}
}

// sweep releases the runs that killed clients left behind.
func (c *Connection) sweep(ctx context.Context, store *Store) error {
	runs, err := store.List(ctx, leaseFolder)
	for _, run := range runs {
		c.releaseIfAbandoned(ctx, artifacts{store, run, formatVersion})
	}
	return err
}

// purge is the last activity of a run.
func (s *daemon) purge(ctx context.Context, ref reference) error {
	a, err := s.artifacts(ctx, ref)
	if err == nil {
		err = a.purge(ctx, ".approved", ".planned")
	}
	return s.refuse(ref, err)
}

// purge deletes the artifacts with some extensions, and leaves of the run's record only what attach needs.
func (s artifacts) purge(ctx context.Context, extensions ...string) error {
	if err := s.delete(ctx, func(name string) bool { return slices.Contains(extensions, path.Ext(name)) }); err != nil {
		return err
	}
	record, err := load[runRecord](ctx, s, runKey)
	switch {
	case errors.Is(err, errNotFound):
		return nil
	case err != nil || record.Jobs == nil:
		return err
	}
	return save(ctx, s, runKey, record.redacted())
}

func (s artifacts) delete(ctx context.Context, matches func(name string) bool) error {
	names, err := s.store.List(ctx, s.run)
	var group errgroup.Group
	group.SetLimit(transfers)
	for _, name := range names {
		if matches(name) {
			group.Go(func() error { return s.store.Delete(ctx, s.run+"/"+name) })
		}
	}
	return errors.Join(err, group.Wait())
}

// redacted is the record without its jobs, and without the values of variables and the credentials in addresses.
func (r runRecord) redacted() runRecord {
	r.Jobs, r.Settings.Purpose = nil, ""
	r.Settings.Flags = r.Settings.ConcludingFlags()
	r.Settings.Argv, r.Schedule.Args = redact(r.Settings.Argv), redact(r.Schedule.Args)
	return r
}

// ConcludingFlags are the flags on which the exit code and the last messages of a run depend.
func (s Settings) ConcludingFlags() []Flag {
	return slices.DeleteFunc(slices.Clone(s.Flags), func(f Flag) bool {
		return !slices.Contains([]string{"fail-on-deferred", "review", "filter", "filter-affected"}, f.Name)
	})
}

func redact(words []string) []string {
	words = console.Redact(words)
	for i, word := range words {
		if source.Redact(word) == word {
			continue
		}
		words[i] = console.Redacted
		if flag, _, joined := strings.Cut(word, "="); joined && strings.HasPrefix(flag, "-") {
			words[i] = flag + "=" + console.Redacted
		}
	}
	return words
}
