package temporal

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/worker"

	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
)

// checkWhole fails unless value, which was read from the JSON in stored, would be written as the same JSON.
func checkWhole(t *testing.T, what string, stored []byte, value any) {
	t.Helper()
	written, err := json.Marshal(value)
	must(t, err)
	var want, got any
	must(t, json.Unmarshal(stored, &want))
	must(t, json.Unmarshal(written, &got))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s is not read whole (-stored +read):\n%s", what, diff)
	}
}

func reread[T any](t *testing.T, s artifacts, key string) {
	content, err := load[T](t.Context(), s, key)
	must(t, err)
	stored, err := s.store.Get(t.Context(), s.run+"/"+key)
	must(t, err)
	checkWhole(t, s.run+"/"+key, stored, envelope[T]{1, content})
}

func TestArtifactsOfVersion1AreReadWhole(t *testing.T) {
	readers := map[string]func(*testing.T, artifacts, string){
		runKey: reread[runRecord], haltKey: reread[bool], answerKey: reread[string], pageKey(0): reread[[]int],
	}
	for unit := range 3 {
		readers[approvedKey(unit)], readers[begunKey(unit)] = reread[approval.Files], reread[string]
		readers[plannedKey(unit)] = reread[*preview.Result]
		for _, a := range []attempt{{unit, 1}, {unit, 2}} {
			readers[a.logKey(0)], readers[a.endKey()] = reread[[]piece], reread[endRecord]
		}
	}
	store, err := openStore(t.Context(), "testdata/v1/artifacts", ".", nil, nil)
	must(t, err)
	files, _ := filepath.Glob("testdata/v1/artifacts/*/*")
	if len(files) != 25 {
		t.Errorf("there are %d artifacts", len(files))
	}
	for _, file := range files {
		if key := filepath.Base(file); readers[key] == nil {
			t.Errorf("nothing has the key of %s", file)
		} else {
			readers[key](t, artifacts{store, filepath.Base(filepath.Dir(file)), 1}, key)
		}
	}
}

func rereadPayload[T any](t *testing.T, name string, payloads *commonpb.Payloads) {
	var value T
	must(t, converter.GetDefaultDataConverter().FromPayloads(payloads, &value))
	checkWhole(t, "the input of "+name, payloads.GetPayloads()[0].GetData(), value)
}

// checkInputs makes up for the replayer, which compares no payloads.
func checkInputs(t *testing.T, events []*historypb.HistoryEvent) {
	readers := map[string]func(*testing.T, string, *commonpb.Payloads){
		runWorkflow: rereadPayload[runInput], checkWorkflow: rereadPayload[reference],
		unitActivity: rereadPayload[unitInput], pageActivity: rereadPayload[pageInput], checkActivity: rereadPayload[reference],
	}
	for _, event := range events {
		if a := event.GetWorkflowExecutionStartedEventAttributes(); a != nil {
			readers[a.GetWorkflowType().GetName()](t, a.GetWorkflowType().GetName(), a.GetInput())
		} else if a := event.GetActivityTaskScheduledEventAttributes(); a != nil {
			readers[a.GetActivityType().GetName()](t, a.GetActivityType().GetName(), a.GetInput())
		}
	}
}

// story is what a client learns from a history: UNIT.ATTEMPT and the verdict of each unit, and how the run closed.
func story(events []*historypb.HistoryEvent) string {
	var told []string
	open := openUnits{}
	for _, event := range events {
		if e := open.take(event); e != nil {
			told = append(told, fmt.Sprintf("%d.%d %s", e.unit, e.number, e.verdict))
		}
		if closes, stopped := closing(event); closes {
			told = append(told, fmt.Sprint("closed: ", stopped))
		}
	}
	return strings.Join(told, ", ")
}

func TestHistoriesOfVersion1AreReplayed(t *testing.T) {
	for name, want := range map[string]string{
		"20261225-173848-check-huvsmq5q.1": "closed: <nil>",
		"20261225-173848-plan-hy3l7ld7.1":  "0.1 succeeded, 1.2 succeeded",
		"20261225-173848-plan-hy3l7ld7.2":  "2.1 succeeded, closed: <nil>",
		"20261225-173901-apply-ykh7esfj.1": "0.1 succeeded, 1.1 failed, closed: <nil>",
		"20261225-173902-plan-3nxwxh7k.1":  "1.1 failed, closed: it was cancelled",
	} {
		t.Run(name, func(t *testing.T) {
			file, err := os.Open(path.Join("testdata/v1/history", name+".json"))
			must(t, err)
			defer file.Close()
			history, err := client.HistoryFromJSON(file, client.HistoryJSONOptions{})
			must(t, err)
			replayer := worker.NewWorkflowReplayer()
			registerWorkflows(replayer.RegisterWorkflowWithOptions)
			must(t, replayer.ReplayWorkflowHistory(sdkLog{slog.New(slog.DiscardHandler)}, history))
			checkInputs(t, history.GetEvents())
			if got := story(history.GetEvents()); got != want {
				t.Errorf("the history tells %q, want %q", got, want)
			}
		})
	}
}
