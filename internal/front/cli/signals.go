package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// interruptible returns a context that the first signal ends. A second signal exits
// at once, which is as safe as any crash.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // SIGHUP is ignored under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	// With a handler, a closed stdout gives an error in place of death.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		<-signals
		cancel()
		first := time.Now()
		// Wrappers such as timeout send one signal twice, to us and to our group.
		for range signals {
			if time.Since(first) > 250*time.Millisecond {
				os.Exit(exitInterrupted)
			}
		}
	}()
	return ctx, cancel
}

// shutdownSignals gives contexts that end at the first and the second SIGTERM or SIGINT.
func shutdownSignals() (first, second context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	go func() {
		<-signals
		endFirst()
		<-signals
		endSecond()
	}()
	return first, second
}
