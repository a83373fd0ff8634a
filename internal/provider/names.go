package provider

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/belay/belay/model"
)

const (
	alphanumerics = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	nameChars     = alphanumerics + "_-"

	maxName = 64
	maxID   = 40
	shortID = 9
)

// CallIDs maps the IDs in a history to IDs that the server takes. An ID depends
// only on those before it, so a new process arrives at the same IDs.
//
// A model gets its own IDs back unchanged, since they may mean something: a
// gateway keeps a signature in them, and Kimi writes the tool's name there and
// stops making calls once it has seen another form.
type CallIDs struct {
	Short bool // Short means that an ID must be exactly 9 letters and digits.
	Named bool // Named means that an ID should be of Kimi's form, functions.NAME:N.

	// Strict says that the server refuses an ID that is repeated or not of the usual form, even its own.
	Strict  bool
	unusual bool // unusual means that an ID which a strict server would refuse has been assigned.

	wire  map[string]string
	taken map[string]int  // taken counts the calls that have each ID.
	step  map[string]bool // step holds the IDs of the message that is being encoded.
}

// Assign returns the ID to send for a call. Use it once for each call, in order. own
// says that the model which is being asked made the call.
func (c *CallIDs) Assign(call model.Part, own bool) string {
	if c.wire == nil {
		c.wire, c.taken, c.step = map[string]string{}, map[string]int{}, map[string]bool{}
	}
	wire := c.choose(call, own)
	c.unusual = c.unusual || !c.valid(wire) || c.taken[wire] > 0
	c.wire[call.Call], c.step[wire] = wire, true
	c.taken[wire]++
	return wire
}

func (c *CallIDs) choose(call model.Part, own bool) string {
	given := cmp.Or(call.Given, call.Call)
	// An ID that names its tool is text that the model wrote, and it may write the same again.
	// Any other repeated ID is a server's slip, which strict servers refuse.
	written := call.Tool != "" && strings.Contains(given, call.Tool)
	repeatable := (written || c.Named) && !c.step[given]
	switch {
	case c.Strict || c.Short:
	case own && (c.taken[given] == 0 || repeatable):
		return given
	case c.Named:
		for n := len(c.wire); ; n++ {
			if id := fmt.Sprintf("functions.%s:%d", ToolName(call.Tool), n); c.taken[id] == 0 {
				return id
			}
		}
	}
	id := call.Call
	for !c.valid(id) || c.taken[id] > 0 {
		id = hashID(id)
	}
	return id
}

// Wire returns the ID that a call was assigned, for its result.
func (c *CallIDs) Wire(id string) string { return c.wire[id] }

// forget frees the IDs of a message's calls.
func (c *CallIDs) forget(m *model.Message) {
	for _, p := range m.Parts {
		if wire, assigned := c.wire[p.Call]; assigned && p.Kind == model.Call {
			delete(c.wire, p.Call)
			c.taken[wire]--
		}
	}
}

func (c *CallIDs) valid(id string) bool {
	if c.Short {
		return len(id) == shortID && madeOf(id, alphanumerics)
	}
	return len(id) <= maxID && madeOf(id, nameChars)
}

func madeOf(s, chars string) bool { return s != "" && strings.Trim(s, chars) == "" }

// hashID makes an ID that every dialect takes.
func hashID(id string) string {
	sum := sha256.Sum256([]byte(id))
	for i := range shortID {
		sum[i] = alphanumerics[int(sum[i])%len(alphanumerics)]
	}
	return string(sum[:shortID])
}

// ToolName repairs a name that a model made up, which would otherwise get every
// later request refused.
func ToolName(name string) string {
	name = strings.Map(func(r rune) rune {
		if strings.ContainsRune(nameChars, r) {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), maxName)], "unnamed")
}
