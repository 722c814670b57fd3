// Panics and collects in many places, and prints the stack of each as runtime.Callers has it.
// stacks.py describes the lines.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// The frames begin with the caller of the function that calls this one.
//
//go:noinline
func tell(event, label string) {
	addresses := make([]uintptr, 1000)
	places := runtime.CallersFrames(addresses[:runtime.Callers(3, addresses)])
	frames := []string{}
	for more := true; more; {
		var place runtime.Frame
		place, more = places.Next()
		frames = append(frames, fmt.Sprintf("%s (%s:%d)", place.Function, place.File, place.Line))
	}
	json.NewEncoder(os.Stdout).Encode([]any{os.Getpid(), event, label, frames})
}

// A deferred function runs on top of the panic's stack.
//
//go:noinline
func attempt(function func()) {
	defer func() {
		tell("exception", fmt.Sprintf("%T", recover()))
	}()
	function()
}

type planted struct{}

func inlinedTwice() { panic(planted{}) }
func inlined()      { inlinedTwice() }

//go:noinline
func descend(depth int) {
	if depth == 0 {
		inlined()
	}
	descend(depth - 1)
}

// It needs no frame, and so keeps no frame pointer.
//
//go:noinline
func readWithoutFrame(number *int) int { return *number }

//go:noinline
func readWithFrame(number *int) int { return len(fmt.Sprint()) + *number }

type cart struct{ items [4]int }

//go:noinline
func (c cart) Fail() { descend(c.items[0]) }

// A call through this needs a wrapper, which copies the value.
var failer interface{ Fail() } = &cart{}

//go:noinline
func pick[Item any](items []Item, at int) Item { return items[at] }

// The caller must pass the result on to collect, on the same line.
//
//go:noinline
func here() func() {
	tell("gc_cause", "runtime.GC()")
	return runtime.GC
}

func collect() { here()() }

var kept []byte

func panicAndCollect() {
	for _, depth := range []int{0, 0, 0, 5, 200} {
		attempt(func() { descend(depth) })
	}
	attempt(func() { println(readWithoutFrame(nil)) })
	attempt(func() { println(readWithFrame(nil)) })
	attempt(func() { failer.Fail() })
	attempt(failer.Fail)
	attempt(func() { pick([]string{}, 1) })
	done := make(chan bool)
	go func(depth int) {
		attempt(func() { descend(depth) })
		collect()
		done <- true
	}(2)
	<-done
	collect()
	for round := 0; round < 50; round++ {
		kept = make([]byte, 1<<20)
	}
	collect()
	debug.SetGCPercent(-1)
	samples := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}, {Name: "/gc/cycles/automatic:gc-cycles"}}
	metrics.Read(samples)
	fmt.Fprintf(os.Stderr, "forced: %d\nautomatic: %d\n", samples[0].Value.Uint64(), samples[1].Value.Uint64())
}

//go:noinline
func stopHere() func(*runtime.MemStats) {
	tell("vm_pause", "")
	return runtime.ReadMemStats
}

// With GODEBUG=asyncpreemptoff=1, nothing can stop a loop that makes no call.
func pause() {
	runtime.GOMAXPROCS(2)
	var statistics runtime.MemStats
	for rounds := 1 << 24; ; rounds *= 2 {
		go func(rounds int) {
			for round := 0; round < rounds; round++ {
			}
		}(rounds)
		time.Sleep(time.Millisecond)
		before := time.Now()
		stopHere()(&statistics)
		if time.Since(before) > 100*time.Millisecond {
			return
		}
	}
}

func main() {
	map[string]func(){"panic_and_collect": panicAndCollect, "pause": pause}[os.Args[1]]()
}
