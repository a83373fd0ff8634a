// Package keycommand runs the commands that print providers' keys, and keeps each key
// until it expires or is refused. It keeps keys only in memory, and puts none in an error.
package keycommand

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/sandbox"
)

const (
	maxOutput = 64 << 10
	maxReason = 400 // maxReason is how many characters of stderr an error quotes.

	// margin is how long before its end a key is replaced, since a request takes time to arrive.
	margin = time.Minute
)

// Command is a shell command that prints a key.
type Command struct {
	Script  string
	Timeout time.Duration
	Open    func() (sandbox.Sandbox, error) // Open gives the sandbox for the command, which is closed afterwards.
}

// Cache holds the key of each command, for all the sessions of a process. The zero value is ready.
type Cache struct {
	entries sync.Map // entries maps a script to its *entry.
}

type entry struct {
	lock *semaphore.Weighted // lock guards key, and can be waited for with a context.
	key  key
}

// Key gives a command's key, and runs the command unless a key that is still good is cached.
// refused is a key that the provider has just turned down, or "".
func (c *Cache) Key(ctx context.Context, cmd Command, refused string) (string, error) {
	stored, _ := c.entries.LoadOrStore(cmd.Script, &entry{lock: semaphore.NewWeighted(1)})
	e := stored.(*entry)
	if e.lock.Acquire(ctx, 1) != nil {
		return "", context.Cause(ctx)
	}
	defer e.lock.Release(1)
	expired := !e.key.expires.IsZero() && time.Until(e.key.expires) < margin
	if e.key.value != "" && e.key.value != refused && !expired {
		return e.key.value, nil
	}
	e.key = key{}
	output, err := cmd.run(ctx)
	if err != nil {
		return "", err
	}
	e.key, err = parse(output, time.Now())
	return e.key.value, err
}

func (c Command) run(ctx context.Context) (string, error) {
	box, err := c.Open()
	if err != nil {
		return "", err
	}
	defer box.Close()
	ctx, cancel := awake.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("it did not finish within %v (key_timeout), and cannot ask for input", c.Timeout))
	defer cancel()
	var stdout, stderr capped
	p, err := box.Start(ctx, sandbox.Command{Script: c.Script, Output: &stdout, Errors: &stderr})
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, p.Stop)()
	switch exit, err := p.Wait(); {
	case ctx.Err() != nil:
		return "", withReason(context.Cause(ctx), &stdout, &stderr)
	case err != nil:
		return "", err
	case exit.Code != 0:
		return "", withReason(fmt.Errorf("exit code %d", exit.Code), &stdout, &stderr)
	case stdout.cut:
		return "", fmt.Errorf("it printed over %d KiB", maxOutput>>10)
	case strings.TrimSpace(stdout.String()) == "":
		return "", withReason(errors.New("it printed nothing"), &stdout, &stderr)
	}
	return stdout.String(), nil
}

// withReason adds the end of stderr to an error, as one line of plain text with nothing in it that may be a key.
func withReason(err error, stdout, stderr *capped) error {
	const shortest = 4 // Hiding a shorter word would garble the message.
	said := stderr.String()
	for word := range strings.FieldsFuncSeq(stdout.String(), func(r rune) bool { return unicode.IsSpace(r) || r == '"' }) {
		if len(word) >= shortest {
			said = strings.ReplaceAll(said, word, "[redacted]")
		}
	}
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }
	words := strings.FieldsFunc(strings.ToValidUTF8(said, "?"), isBlank)
	for i, word := range words {
		if mayBeKey(word) {
			words[i] = "[redacted]"
		}
	}
	reason := []rune(strings.Join(words, " "))
	if len(reason) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s", err, string(reason[max(len(reason)-maxReason, 0):]))
}

// mayBeKey spares words, paths and links, which say how to sign in again.
func mayBeKey(word string) bool {
	const shortest = 20
	word = strings.Trim(word, `"'(),.:`)
	isPlace := strings.HasPrefix(word, "/") || strings.HasPrefix(word, "https://") && !strings.ContainsAny(word, "?@")
	return len(word) >= shortest && strings.ContainsAny(word, "0123456789") && !isPlace
}

// capped keeps the start of what is written, and takes the rest so that the writer does not block.
type capped struct {
	text bytes.Buffer
	cut  bool
}

func (c *capped) Write(p []byte) (int, error) {
	room := maxOutput - c.text.Len()
	c.cut = c.cut || len(p) > room
	c.text.Write(p[:min(len(p), room)])
	return len(p), nil
}

func (c *capped) String() string { return c.text.String() }
