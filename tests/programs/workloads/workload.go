// See harness/workloads.py. Nothing in an account stops the world.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"time"
)

type outOfStock struct{ item string }

type link struct {
	next    *link
	payload [200]byte
}

var (
	counts = map[string]int{}
	mutex  sync.Mutex
	kept   *link
)

func add(name string, amount int) {
	mutex.Lock()
	defer mutex.Unlock()
	counts[name] += amount
}

func caught(action func()) {
	defer func() { add(fmt.Sprintf("exception|%T", recover()), 1) }()
	action()
}

func collect() {
	for round := 0; round < 40; round++ {
		kept = nil
		for made := 0; made < 20000; made++ {
			kept = &link{next: kept}
		}
	}
}

func stopTheWorld() {
	var statistics runtime.MemStats
	for round := 0; round < 3; round++ {
		runtime.ReadMemStats(&statistics)
		add("vm_pause|read mem stats", 1)
	}
	runtime.Stack(make([]byte, 4096), true)
	add("vm_pause|all goroutines stack trace", 1)
}

func panics() {
	for round := 0; round < 20; round++ {
		caught(func() { panic("text") })
		caught(func() { panic(errors.New("wrapped")) })
		caught(func() { panic(outOfStock{"rye"}) })
		caught(func() { (*link)(nil).next.payload[0]++ })
		caught(func() { _ = make([]int, round)[round] })
	}
}

// The functions whose names begin with "job" are those that a test counts and times.

//go:noinline
func jobDescend(depth int) int {
	var frame [500]byte
	frame[depth] = 1
	if depth == 0 {
		return 0
	}
	return jobDescend(depth-1) + int(frame[depth/2])
}

//go:noinline
func jobSleep() { time.Sleep(5 * time.Millisecond) }

//go:noinline
func jobFail(depth int) {
	if depth == 0 {
		panic("deep")
	}
	jobFail(depth - 1)
}

func failDeep() { jobFail(3) }

// It recovers, and goes on for long enough to tell its time from that of the calls that were left.
//
//go:noinline
func jobRecover() {
	caught(failDeep)
	time.Sleep(20 * time.Millisecond)
}

//go:noinline
func jobQuit() { runtime.Goexit() }

//go:noinline
func jobEmpty() {}

//go:noinline
func jobFirst(item *link) byte { return item.payload[0] }

func jobInlined(number int) int { return number*number + len(counts) }

//go:noinline
func jobWhole() {
	began := time.Now()
	jobDescend(200)
	jobSleep()
	jobEmpty()
	jobRecover()
	add("method_ns|main.jobWhole", int(time.Since(began)))
}

//go:noinline
func twice[Item any](item Item) []Item {
	add("generic", 1)
	return []Item{item, item}
}

func calls() {
	twice(twice(1))
	const goroutines = 20
	var group sync.WaitGroup
	for number := 0; number < goroutines; number++ {
		group.Add(1)
		go func() {
			defer group.Done()
			jobWhole()
			caught(func() { jobFirst(nil) })
			jobQuit()
		}()
	}
	group.Wait()
	for name, each := range map[string]int{"Whole": 1, "Descend": 201, "Sleep": 1, "Empty": 1, "Recover": 1, "Fail": 4, "First": 1, "Quit": 1} {
		add("method|main.job"+name, each*goroutines)
	}
	add("square", jobInlined(len(os.Args)))
}

// A version that lacks a metric leaves it out.
func account() {
	runtime.GC()
	var collector debug.GCStats
	debug.ReadGCStats(&collector)
	items := []string{"account", fmt.Sprintf("gc_pause_ns=%d", collector.PauseTotal)}
	for name, metric := range map[string]string{
		"gc": "/gc/cycles/total:gc-cycles", "gc_pause": "/gc/pauses:seconds", "vm_pause": "/sched/pauses/total/other:seconds",
		"heap_after_gc": "/gc/heap/live:bytes", "heap_goal": "/gc/heap/goal:bytes",
	} {
		sample := []metrics.Sample{{Name: metric}}
		metrics.Read(sample)
		switch value := sample[0].Value; value.Kind() {
		case metrics.KindUint64:
			items = append(items, fmt.Sprintf("%s=%d", name, value.Uint64()))
		case metrics.KindFloat64Histogram:
			total := uint64(0)
			for _, count := range value.Float64Histogram().Counts {
				total += count
			}
			items = append(items, fmt.Sprintf("%s=%d", name, total))
		}
	}
	for name, count := range counts {
		items = append(items, fmt.Sprintf("%s=%d", name, count))
	}
	fmt.Println(strings.Join(items, "\t"))
}

func main() {
	account()
	for input := bufio.NewScanner(os.Stdin); input.Scan(); account() {
		if input.Text() == "call" {
			calls()
			continue
		}
		collect()
		stopTheWorld()
		panics()
	}
}
