package llamacpp

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/model"
)

// process is one run of llama-server.
type process struct {
	endpoint
	box sandbox.Sandbox

	loading context.Context // loading ends once props or loadErr is set.
	props   props
	loadErr error

	life       context.Context // life ends once exitReport is set.
	exitReport string
}

func start(ctx context.Context, open func() (sandbox.Sandbox, error), c command) (*process, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	box, err := open()
	if err != nil {
		return nil, err
	}
	// Any user can read a command line, so the key goes in the environment.
	key, output := rand.Text(), &tail{}
	child, err := box.Start(ctx, sandbox.Command{Script: c.script(port), Env: []string{"LLAMA_API_KEY=" + key}, Output: output})
	if err != nil {
		_ = box.Close()
		return nil, err
	}
	life, exited := context.WithCancel(context.Background())
	loading, loaded := context.WithCancel(context.Background())
	cfg := provider.Config{BaseURL: "http://127.0.0.1:" + port + "/v1", Key: key}
	p := &process{endpoint: endpoint{cfg: cfg}, box: box, loading: loading, life: life}
	go func() {
		defer exited()
		exit, err := child.Wait()
		p.exitReport = "llama-server " + ending(exit, err) + ": " + lastWords(strings.ReplaceAll(string(*output), key, "[redacted]"))
	}()
	go func() {
		defer loaded()
		p.props, p.loadErr = p.load()
	}()
	return p, nil
}

// freePort is used in place of --port 0, whose result is only in a log that may be turned off.
func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer l.Close()
	_, port, err := net.SplitHostPort(l.Addr().String())
	return port, err
}

// load waits for as long as the server lives, since a download may take hours.
func (p *process) load() (props, error) {
	for retry.Pause(p.life, pollEvery) {
		if found, err := p.probe(p.life); found.isLlama() {
			return found, nil
		} else if err == nil {
			return props{}, &model.Error{Class: model.Invalid, Message: "the llama-server that was started reports no model at /props"}
		}
	}
	return props{}, &model.Error{Class: model.Invalid, Message: p.exitReport}
}

func (p *process) dead() bool {
	return p.loading.Err() != nil && (p.loadErr != nil || p.life.Err() != nil)
}

func (p *process) stop(slots string) {
	_ = p.box.Close() // The sandbox's helper ends the server, even if the helper dies.
	<-p.life.Done()
	_ = os.RemoveAll(p.folder(slots))
}

func ending(exit sandbox.Exit, err error) string {
	switch {
	case err != nil:
		return fmt.Sprintf("was lost (%v)", err)
	case exit.Signal != "":
		return "was ended by " + exit.Signal
	}
	return fmt.Sprintf("exited with code %d", exit.Code)
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const size = 16 << 10
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-size):]
	return len(p), nil
}

// lastWords picks the lines of a log that say what went wrong: the first and the
// last errors, since the cause comes before its effects, or else the last lines.
func lastWords(log string) string {
	const maxLines, maxLine = 6, 300
	var all, errs []string
	for line := range strings.Lines(log) {
		words := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
		level := slices.Index(words[:min(2, len(words))], "E") // The level may follow a time.
		line = strings.Join(words[level+1:], " ")
		if line == "" {
			continue
		}
		line = strings.ToValidUTF8(line[:min(len(line), maxLine)], "")
		all = append(all, line)
		lower := strings.ToLower(line)
		isError := level >= 0 || strings.HasPrefix(lower, "error") || strings.Contains(lower, "assert")
		if isError && !slices.Contains(errs, line) {
			errs = append(errs, line)
		}
	}
	switch {
	case len(all) == 0:
		return "it printed nothing"
	case len(errs) == 0:
		errs = all[max(0, len(all)-maxLines):]
	case len(errs) > maxLines:
		errs = slices.Delete(errs, maxLines/2, len(errs)-maxLines/2)
	}
	return strings.Join(errs, "; ")
}
