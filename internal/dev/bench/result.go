package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A result is what one run of a scenario cost, and what the engines said.
type result struct {
	wall   time.Duration
	cpu    time.Duration // of the whole process tree
	memory int64         // its peak in bytes, or 0 if that is not known
	lines  []string
}

// add keeps the lines of some output, without the time, the unit and the engine's name that a wrapper puts before each.
func (r *result) add(output string) {
	prefix := regexp.MustCompile(`^\S+ STDOUT (\[\S+\] )?(tofu|terraform): `)
	for line := range strings.Lines(output) {
		r.lines = append(r.lines, strings.TrimSpace(prefix.ReplaceAllString(line, "")))
	}
}

// summarize keeps the lines on which all tools must agree, in order: all that a plan says about changes, the counts of
// an apply, whose ids differ from run to run, the values of outputs, or the units and their dependencies.
func (r *result) summarize(s scenario, units int) error {
	patterns := map[string]struct{ kept, ofEachUnit string }{
		"plan":   {`^([-+~#] |-/\+|Plan: )`, "Plan: "},
		"apply":  {`^Apply complete!`, "Apply complete!"},
		"output": {`^"value": `, `"value": `},
		"find":   {`^("path": )?"(network|service)-`, `"path": `},
	}[s.command]
	all, kept := strings.Join(r.lines, "\n"), regexp.MustCompile(patterns.kept)
	r.lines = slices.DeleteFunc(r.lines, func(line string) bool { return !kept.MatchString(line) })
	slices.Sort(r.lines)
	if count := strings.Count(strings.Join(r.lines, "\n"), patterns.ofEachUnit); count != units {
		return fmt.Errorf("%d of %d units printed %q:\n%s", count, units, patterns.ofEachUnit, all)
	}
	return nil
}

func (r *result) agreesWith(other *result) error {
	if !slices.Equal(r.lines, other.lines) {
		return fmt.Errorf("the tools disagree. This one printed:\n%s\n\nThe first one printed:\n%s", strings.Join(r.lines, "\n"), strings.Join(other.lines, "\n"))
	}
	return nil
}

// A row is the results of one scenario, by tool.
type row map[string]*result

// String spells the cells.
func (r row) String() string {
	cells := make([]string, 5)
	for i, name := range []string{bareTool, peerTool, furrowTool} {
		own, furrow := r[name], r[furrowTool]
		if own != nil {
			cells[i] = fmt.Sprintf("%.3g/%.3g/%d", own.wall.Seconds(), own.cpu.Seconds(), own.memory>>20)
		}
		if own != nil && furrow != nil && name != furrowTool {
			cells[3+i] = fmt.Sprintf("%.3g×/%.3g×", own.wall.Seconds()/furrow.wall.Seconds(), own.cpu.Seconds()/furrow.cpu.Seconds())
		}
	}
	return strings.Join(cells, " | ")
}

// sampleMemory watches the processes below this one, other than except, until stop is called. It needs Linux.
func sampleMemory(except int) (stop func() (peak int64)) {
	done, peak := make(chan struct{}), make(chan int64)
	go func() {
		var most int64
		for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) { // a short run is seen too
			select {
			case <-done:
				peak <- most
				return
			case <-time.After(pause):
				most = max(most, memoryBelow(os.Getpid(), except))
			}
		}
	}()
	return func() int64 {
		close(done)
		return <-peak
	}
}

// memoryBelow adds up proportional set sizes, so a page that several processes share counts once.
func memoryBelow(pid, except int) (total int64) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		for word := range strings.FieldsSeq(string(children)) {
			if child, _ := strconv.Atoi(word); child != except {
				var kilobytes int64
				rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", child))
				_, size, _ := strings.Cut(string(rollup), "\nPss:")
				_, _ = fmt.Sscan(size, &kilobytes) // the process may have ended
				total += kilobytes<<10 + memoryBelow(child, except)
			}
		}
	}
	return total
}
