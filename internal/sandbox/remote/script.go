package remote

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	scriptTimeout = 5 * time.Minute // scriptTimeout is the most that the daemon allows.
	maxInline     = 48 << 10        // A variable holds 128 KiB.
	partSize      = 1 << 20         // The daemon refuses a body of over 2 MiB.
)

// quote is sandbox.Quote in ASCII, for bash only, since JSON cannot carry every file name.
func quote(text string) string {
	b := []byte("$'")
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			b = fmt.Appendf(b, `\x%02x`, c)
		} else {
			b = append(b, c)
		}
	}
	return string(append(b, '\''))
}

// failure is the error of a script that ran and exited with a code other than 0.
type failure struct {
	code int
	said string
}

func (f failure) Error() string {
	return fmt.Sprintf("a script in the sandbox ended with code %d: %.500q", f.code, f.said)
}

// run gives the little that a script prints. The script must be safe to run twice.
func (s *Sandbox) run(ctx context.Context, script string) (string, error) {
	p := bash(s.preamble() + "export LC_ALL=C; set -o pipefail\n" + script)
	p.TimeoutMS = scriptTimeout.Milliseconds()
	var r struct {
		ExitCode        *int
		Stdout, Stderr  string
		StdoutTruncated bool
	}
	err := s.api.retry(ctx, scriptTimeout, func(ctx context.Context) error { return s.api.once(ctx, http.MethodPost, "/processes/run", p, &r) })
	switch {
	case err != nil:
		return "", err
	case r.ExitCode == nil || r.StdoutTruncated:
		return "", errors.New("a script in the sandbox was cut short")
	case *r.ExitCode != 0:
		return "", failure{*r.ExitCode, strings.TrimSpace(r.Stderr)}
	}
	return r.Stdout, nil
}

// Exec runs one of belay's own scripts in the workspace, and gives what it prints, up to a limit.
// The script must leave nothing running, and be safe to run twice. It is no command: see [Sandbox.Changes].
func (s *Sandbox) Exec(ctx context.Context, script string, input []byte, limit int64) ([]byte, error) {
	defer s.paths.forget()
	return s.exec(ctx, "cd "+quote(s.dir)+" || exit\n"+script, input, limit)
}

func (s *Sandbox) exec(ctx context.Context, script string, input []byte, limit int64) ([]byte, error) {
	if s.life.Err() != nil {
		return nil, errClosed
	}
	spool := s.scratch()
	stage, err := s.stage(ctx, spool, input)
	if err != nil {
		return nil, err
	}
	out, err := s.run(ctx, fmt.Sprintf(`spool=%s; trap 'rm -f "$spool".*' EXIT
%s >"$spool.input" || exit
(%s
) <"$spool.input" >"$spool.output" || exit
if [ -n "$(find "$spool.output" -size +512k)" ]; then mv "$spool.output" "$spool" && printf @; else base64 -w0 "$spool.output"; fi`, quote(spool), stage, script))
	var data []byte
	if err == nil && out == "@" {
		data, err = s.api.get(ctx, spool, limit)
		s.api.remove(ctx, spool)
	} else if err == nil {
		data, err = base64.StdEncoding.DecodeString(out)
	}
	if err == nil && int64(len(data)) > limit {
		return nil, fmt.Errorf("the sandbox sent more than the limit of %d bytes", limit)
	}
	return data, err
}

// stage gives a command that prints some data, after sending what is too large to be part of it.
func (s *Sandbox) stage(ctx context.Context, spool string, data []byte) (string, error) {
	if len(data) == 0 {
		return ":", nil
	}
	if len(data) <= maxInline {
		return "printf %s " + base64.StdEncoding.EncodeToString(data) + " | base64 -d", nil
	}
	n := 0
	for part := range slices.Chunk(data, partSize) {
		n++
		if err := s.api.put(ctx, fmt.Sprint(spool, ".", n), part); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf(`cat "$spool".{1..%d}`, n), nil
}

// scratch names a file that nothing else uses.
func (s *Sandbox) scratch() string { return fmt.Sprint(s.own, "/", s.serial.Add(1)) }
