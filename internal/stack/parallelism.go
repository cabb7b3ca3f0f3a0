package stack

import (
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
)

const (
	// unitsPerCPU is above one because an engine mostly waits for a cloud.
	unitsPerCPU = 4
	// memoryPerUnit is about what an engine takes with one large provider, and memoryPerRelayedUnit what the two take
	// with the provider relay.
	memoryPerUnit        = 768 << 20
	memoryPerRelayedUnit = 384 << 20
)

// DefaultParallelism is how many units this machine, or its container, can run at once. relayed tells whether the
// provider relay will serve them. It is asked only if memory is short, and may be nil.
func DefaultParallelism(relayed func() bool) int {
	memory, known := memoryLimit()
	if !known {
		memory = math.MaxInt64
	}
	return parallelismFor(runtime.GOMAXPROCS(0), memory, relayed)
}

func parallelismFor(cpus int, memory int64, relayed func() bool) int {
	limit, each := int64(unitsPerCPU*cpus), int64(memoryPerUnit)
	if memory/each < limit && relayed != nil && relayed() {
		each = memoryPerRelayedUnit
	}
	return int(max(min(limit, memory/each), 2))
}

// memoryLimit is known on Linux only.
func memoryLimit() (bytes int64, known bool) {
	for _, source := range []struct {
		path        string
		field, unit int64
	}{
		{"/proc/meminfo", 1, 1024}, // begins "MemTotal: N kB"
		{"/sys/fs/cgroup/memory.max", 0, 1},
		{"/sys/fs/cgroup/memory/memory.limit_in_bytes", 0, 1},
	} {
		data, _ := os.ReadFile(source.path)
		fields := append(strings.Fields(string(data)), "", "")
		if n, err := strconv.ParseInt(fields[source.field], 10, 64); err == nil && (!known || n*source.unit < bytes) {
			bytes, known = n*source.unit, true
		}
	}
	return bytes, known
}
