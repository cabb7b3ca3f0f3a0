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

// add keeps the engine's lines in some output. A wrapper puts the time, the unit and the engine's name before each.
func (r *result) add(output string, wrapped bool) {
	prefix := regexp.MustCompile(`^\S+ STDOUT (\[\S+\] )?(tofu|terraform): `)
	for line := range strings.Lines(output) {
		if !wrapped || prefix.MatchString(line) {
			r.lines = append(r.lines, strings.TrimSpace(prefix.ReplaceAllString(line, "")))
		}
	}
}

// summarize keeps the lines on which all tools must agree, in order: all that a plan says about changes, or else the
// counts of an apply, whose ids differ from run to run.
func (r *result) summarize(s scenario, units int) error {
	kept, last := regexp.MustCompile(`^([-+~#] |-/\+|Plan: )`), "Plan: "
	if s.applies {
		kept, last = regexp.MustCompile(`^Apply complete!`), "Apply complete!"
	}
	all := strings.Join(r.lines, "\n")
	r.lines = slices.DeleteFunc(r.lines, func(line string) bool { return !kept.MatchString(line) })
	slices.Sort(r.lines)
	if count := strings.Count(strings.Join(r.lines, "\n"), last); count != units {
		return fmt.Errorf("%d of %d units printed %q:\n%s", count, units, last, all)
	}
	return nil
}

func (r *result) agreesWith(other *result) error {
	if !slices.Equal(r.lines, other.lines) {
		return fmt.Errorf("the tools disagree. This one printed:\n%s\n\nThe first one printed:\n%s", strings.Join(r.lines, "\n"), strings.Join(other.lines, "\n"))
	}
	return nil
}

// cells spells the figures. bare may be nil.
func (r *result) cells(bare *result) string {
	speeds := " | "
	if bare != nil {
		speeds = fmt.Sprintf("%.2f× | %.2f×", bare.wall.Seconds()/r.wall.Seconds(), bare.cpu.Seconds()/r.cpu.Seconds())
	}
	return fmt.Sprintf("%.2f s | %.2f s | %d MB | %s", r.wall.Seconds(), r.cpu.Seconds(), r.memory>>20, speeds)
}

// sampleMemory watches the processes below this one, other than except, until stop is called. It needs Linux.
func sampleMemory(except int) (stop func() (peak int64)) {
	done, peak := make(chan struct{}), make(chan int64)
	go func() {
		var most int64
		for {
			select {
			case <-done:
				peak <- most
				return
			case <-time.After(200 * time.Millisecond):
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
