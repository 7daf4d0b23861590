// Makes the system's linker link the program.
package main

// static int answer(void) { return 42; }
import "C"

func init() {
	sum = int(C.answer())
}
