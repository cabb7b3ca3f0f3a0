package temporal

import (
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"
)

const allEvents = enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT

// firstEvent is that of the workflow's latest execution.
func (c *Connection) firstEvent(ctx context.Context, id string) (*historypb.HistoryEvent, error) {
	events := c.client.GetWorkflowHistory(ctx, id, "", false, allEvents)
	if !events.HasNext() {
		return nil, errors.New("the history is empty")
	}
	return events.Next()
}

// unitEnd is what the history says about the last attempt at a unit.
type unitEnd struct {
	attempt
	worker         string
	started, ended time.Time

	verdict verdict // empty if the worker gave none
	refusal string  // why not, unless the worker was lost
}

// runEnd is how a run's workflow ended.
type runEnd struct {
	elapsed time.Duration
	stopped error // nil if every unit had its turn
}

// errCancelled is why a run stopped that somebody cancelled, here or elsewhere.
var errCancelled = errors.New("it was cancelled")

// readHistory reports each unit that a worker took and that has ended, from the first execution of the workflow until
// the last one closes. It needs no worker.
func (r *Run) readHistory(ctx context.Context, report func(unitEnd)) (runEnd, error) {
	var began time.Time
	for execution := r.execution; ; {
		open, next := openUnits{}, ""
		for events := r.connection.client.GetWorkflowHistory(ctx, r.ID, execution, true, allEvents); events.HasNext(); {
			event, err := events.Next()
			if err != nil {
				return runEnd{}, r.connection.explain(err)
			}
			if began.IsZero() {
				began = event.GetEventTime().AsTime()
			}
			if e := open.take(event); e != nil && e.number > 0 && e.verdict != declined && e.verdict != withheld {
				e.ended = event.GetEventTime().AsTime()
				report(*e)
			}
			if closes, stopped := closing(event); closes {
				return runEnd{event.GetEventTime().AsTime().Sub(began), stopped}, nil
			}
			next = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
		}
		if execution = next; next == "" {
			return runEnd{}, errors.New("the history of the run breaks off")
		}
	}
}

// openUnits are the activities of units that have not ended, by the event that scheduled them.
type openUnits map[int64]*unitEnd

// take returns the unitEnd that an event completes, or nil.
func (open openUnits) take(event *historypb.HistoryEvent) (e *unitEnd) {
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		a := event.GetActivityTaskScheduledEventAttributes()
		if unit, ok := unitOf(a.GetActivityType().GetName(), a.GetActivityId()); ok {
			open[event.GetEventId()] = &unitEnd{attempt: attempt{unit: unit}}
		}
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_STARTED:
		a := event.GetActivityTaskStartedEventAttributes()
		if e := open[a.GetScheduledEventId()]; e != nil {
			e.number, e.worker, e.started = int(a.GetAttempt()), a.GetIdentity(), event.GetEventTime().AsTime()
		}
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		a := event.GetActivityTaskCompletedEventAttributes()
		if e = open[a.GetScheduledEventId()]; e != nil && converter.GetDefaultDataConverter().FromPayloads(a.GetResult(), &e.verdict) != nil {
			e.refusal = "the worker's answer cannot be read"
		}
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED:
		a := event.GetActivityTaskFailedEventAttributes()
		if e = open[a.GetScheduledEventId()]; e != nil {
			e.refusal = a.GetFailure().GetMessage()
		}
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT:
		e = open[event.GetActivityTaskTimedOutEventAttributes().GetScheduledEventId()]
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCELED:
		e = open[event.GetActivityTaskCanceledEventAttributes().GetScheduledEventId()]
	}
	return e
}

// unitOf reads a unit's number in the ID of its activity.
func unitOf(activityType, id string) (unit int, ok bool) {
	var serial int
	_, err := fmt.Sscanf(id, activityID, &unit, &serial)
	return unit, err == nil && activityType == unitActivity
}

// closing reports whether an event is the last of a run, and why that ended early.
func closing(event *historypb.HistoryEvent) (closes bool, stopped error) {
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
		return true, nil
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED:
		return true, errCancelled
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT:
		return true, errors.New("its workflow was terminated, so units that count as skipped may have run in part")
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED:
		failure := event.GetWorkflowExecutionFailedEventAttributes().GetFailure()
		for failure.GetCause() != nil {
			failure = failure.GetCause()
		}
		return true, errors.New(failure.GetMessage())
	}
	return false, nil
}

// runningUnit is a unit that a worker is running.
type runningUnit struct {
	attempt
	worker string
}

// running asks the server, since the history shows the start of an activity only when that has ended.
func (r *Run) running(ctx context.Context) (found []runningUnit, err error) {
	described, err := r.connection.client.DescribeWorkflow(ctx, r.ID, "")
	if err != nil {
		return nil, err
	}
	for _, a := range described.RawResponse.GetPendingActivities() {
		unit, ok := unitOf(a.GetActivityType().GetName(), a.GetActivityId())
		if !ok || a.GetState() == enumspb.PENDING_ACTIVITY_STATE_SCHEDULED || a.GetLastStartedTime() == nil {
			continue
		}
		found = append(found, runningUnit{attempt: attempt{unit, int(a.GetAttempt())}, worker: a.GetLastWorkerIdentity()})
	}
	return found, nil
}
