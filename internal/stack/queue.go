package stack

import (
	"container/heap"

	"furrow/internal/graph"
)

// This file decides which unit of a run starts next. It has no goroutine, clock or map iteration, so equal calls
// give equal answers, and a workflow that is replayed can drive it as well as a local run.

// Policy says what a failure or an edge holds up. The zero value skips the dependents of a failed node.
type Policy struct {
	FailFast     bool `json:"fail_fast,omitempty"`     // a failure skips all that has not started
	IgnoreErrors bool `json:"ignore_errors,omitempty"` // a failure skips nothing
	IgnoreOrder  bool `json:"ignore_order,omitempty"`  // nothing waits
}

// Skip is a node that will never start, and the failed node that is the reason.
type Skip[N comparable] struct{ Node, Cause N }

type queueState int

const (
	waiting queueState = iota
	started
	ended
)

type queueEntry[N comparable] struct {
	node     N
	position int // in the graph, which breaks ties
	length   int // of the longest chain that waits for it
	runs     bool
	blockers int
	state    queueState
}

// Queue is the state of one run. It is not safe for concurrent use.
type Queue[N comparable] struct {
	graph   *graph.DAG[N]
	policy  Policy
	entries map[N]*queueEntry[N]
	ready   readyHeap[N]
}

// NewQueue queues the nodes for which runs is true, each after its dependencies. Order and failure carry through the others.
func NewQueue[N comparable](g *graph.DAG[N], runs func(N) bool, policy Policy) *Queue[N] {
	nodes, lengths := g.Nodes(), g.Remaining(runs)
	q := &Queue[N]{graph: g, policy: policy, entries: make(map[N]*queueEntry[N], len(nodes))}
	var free []*queueEntry[N]
	for i, node := range nodes {
		e := &queueEntry[N]{node: node, position: i, length: lengths[node], runs: runs(node)}
		if !policy.IgnoreOrder {
			e.blockers = len(g.Dependencies(node))
		}
		if q.entries[node] = e; e.blockers == 0 {
			free = append(free, e)
		}
	}
	q.admit(free)
	return q
}

// Next starts the ready node with the longest chain behind it. It returns false if none is ready now.
func (q *Queue[N]) Next() (N, bool) {
	if len(q.ready) == 0 {
		var none N
		return none, false
	}
	e := heap.Pop(&q.ready).(*queueEntry[N])
	e.state = started
	return e.node, true
}

// Finish ends a node that Next returned, and lists the nodes that its failure skips.
func (q *Queue[N]) Finish(node N, succeeded bool) []Skip[N] {
	q.entries[node].state = ended
	var skipped []N
	switch {
	case !succeeded && q.policy.FailFast:
		skipped = q.Abandon()
	case succeeded || q.policy.IgnoreErrors:
		q.admit(q.release(node))
	default:
		skipped = q.skipDependents(node)
	}
	skips := make([]Skip[N], len(skipped))
	for i, dependent := range skipped {
		skips[i] = Skip[N]{Node: dependent, Cause: node}
	}
	return skips
}

// Abandon skips every node that has not started, and lists them. Those that run must still be finished.
func (q *Queue[N]) Abandon() []N {
	var skipped []N
	for _, node := range q.graph.Nodes() {
		if e := q.entries[node]; e.state == waiting {
			if e.state = ended; e.runs {
				skipped = append(skipped, node)
			}
		}
	}
	q.ready = nil
	return skipped
}

// admit takes entries that nothing blocks. Those that do not run end at once, which may free more.
func (q *Queue[N]) admit(free []*queueEntry[N]) {
	for i := 0; i < len(free); i++ {
		if e := free[i]; e.runs {
			heap.Push(&q.ready, e)
		} else {
			e.state = ended
			free = append(free, q.release(e.node)...)
		}
	}
}

// release returns the dependents for which node was the last blocker.
func (q *Queue[N]) release(node N) (free []*queueEntry[N]) {
	for _, dependent := range q.waitingFor(node) {
		if dependent.blockers--; dependent.blockers == 0 {
			free = append(free, dependent)
		}
	}
	return free
}

func (q *Queue[N]) skipDependents(failed N) (skipped []N) {
	for reached := []N{failed}; len(reached) > 0; reached = reached[1:] {
		for _, dependent := range q.waitingFor(reached[0]) {
			reached = append(reached, dependent.node)
			if dependent.state = ended; dependent.runs {
				skipped = append(skipped, dependent.node)
			}
		}
	}
	return skipped
}

func (q *Queue[N]) waitingFor(node N) (found []*queueEntry[N]) {
	if q.policy.IgnoreOrder {
		return nil
	}
	for _, dependent := range q.graph.Dependents(node) {
		if e := q.entries[dependent]; e.state == waiting {
			found = append(found, e)
		}
	}
	return found
}

type readyHeap[N comparable] []*queueEntry[N]

func (h readyHeap[N]) Len() int      { return len(h) }
func (h readyHeap[N]) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *readyHeap[N]) Push(e any)   { *h = append(*h, e.(*queueEntry[N])) }

func (h readyHeap[N]) Less(i, j int) bool {
	if h[i].length != h[j].length {
		return h[i].length > h[j].length
	}
	return h[i].position < h[j].position
}

func (h *readyHeap[N]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
