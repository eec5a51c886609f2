// SPDX-License-Identifier: BSD-2-Clause

// A route for each fault that is planted in Go. Its argument is the port.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"
)

var prices sync.RWMutex

//go:noinline
func resizeImage(pixels int) (sum int) {
	for i := 0; i < pixels; i++ {
		sum = sum*31 + i
	}
	return sum
}

//go:noinline
func reloadPrices() (sum int) {
	prices.Lock()
	defer prices.Unlock()
	for i := 0; i < 3e7; i++ {
		sum = sum*33 + i
	}
	return sum
}

func readPrice() int {
	prices.RLock()
	defer prices.RUnlock()
	return 1
}

//go:noinline
func saveOrder() int {
	journal, err := os.Create("journal")
	if err != nil {
		log.Fatal(err)
	}
	defer journal.Close()
	journal.WriteString("order")
	journal.Sync()
	return 1
}

func call(path string) int {
	reply, err := http.Get("http://" + os.Getenv("UPSTREAM") + path)
	if err != nil {
		log.Fatal(err)
	}
	defer reply.Body.Close()
	size, _ := io.Copy(io.Discard, reply.Body)
	return int(size)
}

func route(path string, answer func(path string) int) {
	http.HandleFunc(path, func(reply http.ResponseWriter, request *http.Request) {
		fmt.Fprint(reply, answer(request.URL.Path))
	})
}

func main() {
	route("/users/", func(string) int { return readPrice() })
	route("/photo", func(string) int { return resizeImage(2e7) })
	route("/icon", func(string) int { return resizeImage(1e6) })
	route("/reload", func(string) int { return reloadPrices() })
	route("/retry", func(string) int { time.Sleep(20 * time.Millisecond); return 1 })
	route("/checkout", func(string) int { return call("/stock") })
	route("/save", func(string) int { return saveOrder() })
	route("/hang", call)
	route("/rate", call)
	route("/delay-rate/", call)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
