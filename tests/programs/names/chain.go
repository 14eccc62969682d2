// Prints the address of a call in an inlined function.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func mark() {
	var callers [1]uintptr
	runtime.Callers(2, callers[:])
	fmt.Printf("chain %#x\n", callers[0]-1)
}

func inner() {
	mark() // inner marks
}

//go:noinline
func outer() {
	inner() // outer calls inner
}

func main() {
	outer()
}
