package stack

import (
	"os"
	"runtime"
	"strconv"
	"strings"
)

const (
	// unitsPerCPU is above one because an engine mostly waits for a cloud.
	unitsPerCPU = 4
	// memoryPerUnit is about what an engine takes with one large provider.
	memoryPerUnit = 768 << 20
)

// DefaultParallelism is how many units this machine, or its container, can run at once.
func DefaultParallelism() int {
	limit := unitsPerCPU * runtime.GOMAXPROCS(0)
	if memory, known := memoryLimit(); known {
		limit = min(limit, int(memory/memoryPerUnit))
	}
	return max(limit, 2)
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
