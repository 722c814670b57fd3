// Collects and panics once for each line of its input. It links net/http to have a service's size.
package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"runtime"
)

var name string // the linker sets it, so that each file differs

func main() {
	if len(os.Args) > 1 {
		http.Get(name)
	}
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		runtime.GC()
		func() {
			defer func() { recover() }()
			panic(name)
		}()
	}
}
