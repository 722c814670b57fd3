// Obeys the commands of tests/harness/planted.py, one to a line. Go marks beside the program, so the
// pause that grows with the heap is that of a heap dump. `spin` needs GODEBUG=asyncpreemptoff=1.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

var (
	kept      []any
	cache     [20000][]byte
	cached    int
	garbage   []byte
	result    uint64
	isLooping atomic.Bool
)

func scramble(rounds int, done chan<- bool) {
	isLooping.Store(true)
	state := uint64(88172645463325252)
	for round := 0; round < rounds; round++ {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
	result = state
	done <- true
}

func obey(verb string, amount int) {
	switch verb {
	case "collect":
		nowhere, _ := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		debug.WriteHeapDump(nowhere.Fd())
		nowhere.Close()
	case "spin":
		done := make(chan bool)
		isLooping.Store(false)
		go scramble(amount*1000000, done)
		for !isLooping.Load() {
		}
		runtime.ReadMemStats(&runtime.MemStats{})
		<-done
	}
	for count := 0; count < amount*1000; count++ {
		switch verb {
		case "fill":
			kept = append(kept, &[]*int{new(int)})
		case "leak":
			kept, garbage = append(kept, make([]byte, 1000)), make([]byte, 8000)
		case "serve":
			cache[cached%len(cache)], garbage = make([]byte, 1000), make([]byte, 8000)
			cached++
		}
	}
}

func main() {
	var verb string
	var amount int
	for {
		if _, problem := fmt.Scan(&verb, &amount); problem != nil {
			return
		}
		obey(verb, amount)
		fmt.Println("done")
	}
}
