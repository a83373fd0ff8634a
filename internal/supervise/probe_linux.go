package supervise

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// probePath can never be made, so a probe that gets past the filter changes nothing.
const probePath = "/proc/belay-probe"

// These answers to a probe are errors that mkdir never gives.
const (
	probeSeen   = unix.EDOM
	probeUnseen = unix.ERANGE
)

// Probe attempts a write on a thread whose listener is served by [AnswerProbe], and reports
// why the supervisor could not see it.
func Probe() error {
	switch err := unix.Mkdir(probePath, 0); {
	case errors.Is(err, probeSeen):
		return nil
	case errors.Is(err, probeUnseen):
		return errors.New("belay may not read its commands' memory or their entries in /proc")
	default:
		return fmt.Errorf("a trial write was not reported: %w", err)
	}
}

// AnswerProbe is the [Handler] for [Probe].
func AnswerProbe(c *Call) unix.Errno {
	if write, err := decode(c); err != nil || write.Path != probePath {
		return probeUnseen
	}
	return probeSeen
}
