package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/stack"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newArtifacts(t *testing.T) artifacts {
	store, err := openStore(t.Context(), t.TempDir(), "", nil, nil)
	must(t, err)
	return artifacts{store, newID("test"), formatVersion}
}

// drive runs the workflow over nodes, with work in place of units. It returns the units that the history reports.
func drive(t *testing.T, address string, nodes []stack.Node, policy stack.Policy, work func(unit int) verdict) (reported []int) {
	s := newArtifacts(t)
	c, err := Dial(t.Context(), Server{Address: address, Queue: s.run}, cloudtest.Env(t), slog.New(slog.DiscardHandler))
	must(t, err)
	defer c.Close()
	runs := (&daemon{Connection: c}).runPoller(nil)
	units := worker.New(c.client, unitQueue(c.Queue), worker.Options{DisableWorkflowWorker: true})
	units.RegisterActivityWithOptions(func(_ context.Context, in unitInput) (verdict, error) { return work(in.Unit), nil },
		activity.RegisterOptions{Name: unitActivity})
	for _, w := range []worker.Worker{runs, units} {
		must(t, w.Start())
		defer w.Stop()
	}

	record := &runRecord{Schedule: stack.Record{Args: []string{"apply"}, Policy: policy, Nodes: nodes}, Jobs: map[int]job{}}
	for i, node := range nodes {
		if node.Selected {
			record.Jobs[i] = job{}
		}
	}
	schedule, err := record.Schedule.Schedule()
	must(t, err)
	in, err := submission{Schedule: schedule, Parallelism: 4}.upload(t.Context(), s, record)
	must(t, err)
	in.Drain = time.Second
	started, err := c.client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: s.run, TaskQueue: c.Queue}, runWorkflow, in)
	must(t, err)
	must(t, started.Get(t.Context(), nil))

	run, err := c.Attach(t.Context(), s.run, nil)
	must(t, err)
	last, err := run.readHistory(t.Context(), func(e unitEnd) { reported = append(reported, e.unit) })
	must(t, errors.Join(err, last.stopped))
	return reported
}

func TestWorkflow(t *testing.T) {
	address := cloudtest.Temporal(t, "limit.historyCount.suggestContinueAsNew=30")
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("each unit runs once, in its turn, through many executions ", seed), func(t *testing.T) {
			t.Parallel()
			keepsOrder(t, address, rand.New(rand.NewPCG(seed, 0)), stack.Policy{IgnoreErrors: seed == 0})
		})
	}
	t.Run("a slow unit holds up the others only when the history has no more room", func(t *testing.T) {
		t.Parallel()
		passesSlowUnit(t, address)
	})
	t.Run("a graph larger than a payload", func(t *testing.T) {
		t.Parallel()
		nodes, all := make([]stack.Node, 1200), []int{}
		for i := range nodes {
			nodes[i], all = stack.Node{After: all, Selected: i%400 == 399}, append(all, i)
		}
		if encoded, _ := json.Marshal(nodes); len(encoded) < 2<<20 {
			t.Fatalf("the graph has only %d bytes", len(encoded))
		}
		if got := drive(t, address, nodes, stack.Policy{}, func(int) verdict { return succeeded }); !slices.Equal(got, []int{399, 799, 1199}) {
			t.Errorf("the units that ran: %v", got)
		}
	})
}

// passesSlowUnit has a history that is long after 5 units at most, and has no more room after 35 to 100.
func passesSlowUnit(t *testing.T, address string) {
	nodes := slices.Repeat([]stack.Node{{Selected: true}}, 150)
	var begun, passed atomic.Int64
	reported := drive(t, address, nodes, stack.Policy{}, func(int) verdict {
		if begun.Add(1) > 1 {
			return succeeded
		}
		for deadline := time.Now().Add(50 * time.Second); begun.Load() < 30 && time.Now().Before(deadline); {
			time.Sleep(50 * time.Millisecond)
		}
		for passed.Swap(begun.Load()) != begun.Load() { // until the others stand still
			time.Sleep(2 * time.Second)
		}
		return succeeded
	})
	if n := passed.Load(); n < 30 || n == int64(len(nodes)) || len(reported) != len(nodes) {
		t.Errorf("%d units began before the slow one ended, and %d ran in all", n, len(reported))
	}
}

func keepsOrder(t *testing.T, address string, random *rand.Rand, policy stack.Policy) {
	nodes := make([]stack.Node, 30)
	fails, declines, blocked := make([]bool, len(nodes)), make([]bool, len(nodes)), make([]bool, len(nodes))
	before := make([][]int, len(nodes)) // directly or not
	var want []int
	for i := range nodes {
		nodes[i].Selected, fails[i], declines[i] = random.IntN(6) > 0, random.IntN(8) == 0, random.IntN(8) == 0
		for range min(i, random.IntN(3)) {
			j := random.IntN(i)
			nodes[i].After, before[i] = append(nodes[i].After, j), slices.Concat(before[i], before[j], []int{j})
			blocked[i] = !policy.IgnoreErrors && (blocked[i] || blocked[j] || nodes[j].Selected && fails[j])
		}
		if nodes[i].Selected && !blocked[i] {
			want = append(want, i)
		}
	}
	var mu sync.Mutex
	var ran []int
	reported := drive(t, address, nodes, policy, func(unit int) verdict {
		mu.Lock()
		defer mu.Unlock()
		if declines[unit] {
			declines[unit] = false
			return declined
		}
		for _, earlier := range before[unit] {
			if nodes[earlier].Selected && !slices.Contains(ran, earlier) {
				t.Errorf("%d ran before %d", unit, earlier)
			}
		}
		if ran = append(ran, unit); fails[unit] {
			return failed
		}
		return succeeded
	})
	slices.Sort(ran)
	if slices.Sort(reported); !slices.Equal(ran, want) || !slices.Equal(reported, want) {
		t.Errorf("ran %v\nreported %v\nwant %v", ran, reported, want)
	}
}

func TestArtifactsOfOtherVersionsAreRefused(t *testing.T) {
	s := newArtifacts(t)
	for content, want := range map[string]string{
		`{"version": 3, "content": "another shape"}`: "the run has format version 3, and this furrow reads up to 2",
		`{"version": 1, "content": "hunter2"}`:       "is damaged",
		`{"content": {}}`:                            "is damaged",
		``:                                           "is damaged",
	} {
		must(t, s.store.Put(t.Context(), s.run+"/"+runKey, []byte(content)))
		if _, err := load[runRecord](t.Context(), s, runKey); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %q", content, err, want)
		}
	}
}

func TestOutputOutlastsAFailedWrite(t *testing.T) {
	s := newArtifacts(t)
	must(t, s.store.Put(t.Context(), "file", nil))
	log := &transcript{artifacts: artifacts{s.store, "file/not a folder", formatVersion}}
	stdout, stderr := log.streams()
	fmt.Fprint(stdout, "one")
	if log.flush(t.Context()) == nil {
		t.Fatal("the write did not fail")
	}
	fmt.Fprint(stderr, "two")
	log.artifacts = s
	must(t, log.flush(t.Context()))
	got, err := load[[]piece](t.Context(), s, log.attempt.logKey(0))
	if must(t, err); len(got) != 2 || string(got[0].Text) != "one" || got[0].Stderr || string(got[1].Text) != "two" || !got[1].Stderr {
		t.Errorf("the chunk is %v", got)
	}
}

func TestMove(t *testing.T) {
	for text, want := range map[string]string{
		"/home/repo":                    "/w",
		"-var-file=/home/repo/a.tfvars": "-var-file=/w/a.tfvars",
		"git::old=/home/repo//modules":  "git::old=/w//modules",
		"/home/repository/a":            "/home/repository/a",
		"/mnt/home/repo/a":              "/mnt/home/repo/a",
	} {
		if got := (Settings{Root: "/home/repo"}).move(text, "/w"); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
