package temporal

import (
	"fmt"
	"strconv"

	"go.temporal.io/sdk/workflow"

	"furrow/internal/graph"
	"furrow/internal/stack"
)

// pageSize keeps a page of the graph at a fifth of Temporal's 2 MB for a payload.
const pageSize = 50_000

// encodeGraph lists for each unit how many it waits for, and then those.
func encodeGraph(nodes []stack.Node) (numbers []int) {
	for _, node := range nodes {
		numbers = append(append(numbers, len(node.After)), node.After...)
	}
	return numbers
}

// decodeGraph undoes encodeGraph.
func decodeGraph(numbers []int) (*graph.DAG[int], error) {
	var units []int
	after := map[int][]int{}
	for unit := 0; len(numbers) > 0; unit++ {
		end := 1 + numbers[0]
		if end < 1 || end > len(numbers) {
			return nil, fmt.Errorf("the graph is damaged at unit %d", unit)
		}
		units, after[unit], numbers = append(units, unit), numbers[1:end], numbers[end:]
	}
	return graph.New(units, func(unit int) []int { return after[unit] }, strconv.Itoa)
}

// loadGraph reads the graph from the artifacts, which takes one activity for each page.
func loadGraph(ctx workflow.Context, in runInput) (*graph.DAG[int], error) {
	var numbers []int
	for page := range in.Pages {
		var more []int
		if err := workflow.ExecuteActivity(withErrandOptions(ctx), pageActivity, pageInput{in.reference, page}).Get(ctx, &more); err != nil {
			return nil, err
		}
		numbers = append(numbers, more...)
	}
	return decodeGraph(numbers)
}
