// SPDX-License-Identifier: BSD-2-Clause

// A server with one handler that burns the CPU. Its argument is the port.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
)

//go:noinline
func buildReport() (sum int) {
	for i := 0; i < 4e7; i++ {
		sum = sum*31 + i
	}
	return sum
}

func main() {
	http.HandleFunc("/users/", func(reply http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(reply, 1)
	})
	http.HandleFunc("/report", func(reply http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(reply, buildReport())
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
