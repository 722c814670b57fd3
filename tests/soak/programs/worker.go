// A soak's target; worker.c has the protocol.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// Every eighth result comes back through a panic.
//
//go:noinline
func step(sum, number int) int {
	next := (sum*31 + number) % 1000003
	if next%8 == 0 {
		panic(next)
	}
	return next
}

func try(sum, number int, caught *int) (next int) {
	defer func() {
		if thrown := recover(); thrown != nil {
			next = thrown.(int)
			*caught++
		}
	}()
	return step(sum, number)
}

func cycles() int64 {
	var statistics debug.GCStats
	debug.ReadGCStats(&statistics)
	return statistics.NumGC
}

func main() {
	debug.SetGCPercent(-1)
	time.Sleep(time.Millisecond) // Go's first timer needs descriptors, and it may soon have none
	fmt.Println("ready", os.Getpid())
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var steps, sum, caught int
		fmt.Sscanf(input.Text(), "work %d", &steps)
		before, done := cycles(), make(chan bool)
		go func() {
			for number := 0; number < steps; number++ {
				sum = try(sum, number, &caught)
			}
			done <- true
		}()
		<-done
		runtime.GC()
		fmt.Printf("%d gc=%d gc_cause=%[2]d exception=%d method=%d\n", sum, cycles()-before, caught, steps)
	}
}
