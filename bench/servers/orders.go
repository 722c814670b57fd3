// The application that web.py describes, on net/http. Usage: orders PORT
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"sort"
	"strings"
	"sync"
)

type item struct {
	Sku             string
	Quantity, Cents int
	Tags            []string
}

type order struct {
	Customer string
	Items    []item
	Cents    int
}

type invalidOrder struct{ Error string }

var (
	recent [500]*order
	next   int
	mutex  sync.Mutex
)

func price(placed *order) any {
	invoice := &order{Customer: placed.Customer}
	for _, line := range placed.Items {
		if line.Quantity < 1 {
			panic(invalidOrder{"no quantity for " + line.Sku})
		}
		sort.Strings(line.Tags)
		invoice.Items = append(invoice.Items, item{strings.ToUpper(line.Sku), line.Quantity, line.Quantity * line.Cents, line.Tags})
		invoice.Cents += line.Quantity * line.Cents
	}
	mutex.Lock()
	defer mutex.Unlock()
	recent[next%len(recent)] = invoice
	next++
	return invoice
}

func attempt(action func() any) (status int, result any) {
	defer func() {
		if thrown := recover(); thrown != nil {
			status, result = http.StatusUnprocessableEntity, thrown.(invalidOrder)
		}
	}()
	return http.StatusOK, action()
}

func answer(response http.ResponseWriter, request *http.Request) {
	status, result := attempt(func() any {
		if request.URL.Path != "/raise" {
			var placed order
			json.NewDecoder(request.Body).Decode(&placed)
			return price(&placed)
		}
		var count int
		for json.NewDecoder(request.Body).Decode(&count); count > 0; count-- {
			attempt(func() any { panic(invalidOrder{}) })
		}
		return struct{}{}
	})
	text, _ := json.Marshal(result)
	response.Header().Set("Content-Type", "application/json")
	response.WriteHeader(status)
	response.Write(text)
}

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(answer)))
}
