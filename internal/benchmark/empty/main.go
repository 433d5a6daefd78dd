// Empty does nothing, to show how long any Go program takes to start.
package main

func main() {}
