// Replaces the entries of a large cache. See accuracy.py.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

type entry struct {
	next *entry
	text [100]byte
}

var cache = make([]*entry, 100_000)

// The live heap is 0 before Go 1.21, which has no such metric.
func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	if metrics.Read(sample); sample[0].Value.Kind() != metrics.KindUint64 {
		return 0
	}
	return sample[0].Value.Uint64()
}

func main() {
	var before, after debug.GCStats
	debug.ReadGCStats(&before)
	fmt.Println("ready")
	bufio.NewScanner(os.Stdin).Scan()
	for number := 0; number < 20_000_000; number++ {
		cache[number%len(cache)] = &entry{}
	}
	runtime.GC()
	debug.ReadGCStats(&after)
	fmt.Println("account", after.NumGC-before.NumGC, int64(after.PauseTotal-before.PauseTotal), liveHeap())
}
