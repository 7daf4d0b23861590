// Goroutines that take turns, and that have the runtime work on the thread's own stack.
package main

import (
	"os"
	"runtime"
	"strconv"
)

var sink int

//go:noinline
func callers() int {
	var pcs [16]uintptr
	return runtime.Callers(0, pcs[:])
}

//go:noinline
func inLeft() { sink += callers() }

//go:noinline
func inRight() { sink -= callers() }

//go:noinline
func left(rounds int, in, out chan bool) {
	for i := 0; i < rounds; i++ {
		<-in
		inLeft()
		out <- true
	}
}

//go:noinline
func right(rounds int, in, out, done chan bool) {
	for i := 0; i < rounds; i++ {
		out <- true
		<-in
		inRight()
	}
	done <- true
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	there, back, done := make(chan bool), make(chan bool), make(chan bool)
	go left(rounds, there, back)
	go right(rounds, back, there, done)
	<-done
}
