package tracing

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/belay/belay/session"
)

// Context is a place in a trace, under which spans go.
type Context struct {
	Trace   [16]byte
	Span    [8]byte // Span is zero at the top of a trace.
	Sampled bool
}

// Parse reads a W3C traceparent.
func Parse(traceparent string) (c Context, ok bool) {
	f := strings.SplitN(strings.TrimSpace(traceparent), "-", 5)
	var version, flags [1]byte
	if len(f) < 4 || !unhex(version[:], f[0]) || !unhex(c.Trace[:], f[1]) || !unhex(c.Span[:], f[2]) || !unhex(flags[:], f[3]) {
		return Context{}, false
	}
	// Only a later version may have more fields.
	badVersion := f[0] == "ff" || f[0] == "00" && len(f) > 4
	if badVersion || c.Trace == [16]byte{} || c.Span == [8]byte{} {
		return Context{}, false
	}
	c.Sampled = flags[0]&1 != 0
	return c, true
}

func unhex(to []byte, text string) bool {
	if len(text) != 2*len(to) || text != strings.ToLower(text) {
		return false
	}
	_, err := hex.Decode(to, []byte(text))
	return err == nil
}

// Caller returns the place of the turn that an event starts: under its caller's
// span, or else at the top of a trace of its own.
func Caller(started session.Event) Context {
	b, _ := started.Body.(session.TurnStarted)
	if c, ok := Parse(b.Traceparent); ok {
		return c
	}
	return Context{Trace: [16]byte(digest(started, "trace")), Sampled: true}
}

// spanID derives a span's ID from an event, so that every process agrees. The role tells apart the spans of one event.
func spanID(e session.Event, role string) [8]byte { return [8]byte(digest(e, role)) }

// digest includes the time, which tells apart the sessions of one name in different homes.
func digest(e session.Event, role string) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d %s", e.Session, e.Seq, e.Time.UnixMilli(), role))
	return sum[:]
}
