// Spends its time in an inlined function, under one that is not inlined.
package main

var sum int

func mix(i int) int {
	return (i ^ sum) % 1009
}

//go:noinline
func spin(rounds int) {
	for i := 0; i < rounds; i++ {
		sum += mix(i)
	}
}

func main() {
	spin(30000000)
}
