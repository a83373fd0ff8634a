package main

import "log"

func main() { log.Fatal("contain: seccomp is only on Linux") }
