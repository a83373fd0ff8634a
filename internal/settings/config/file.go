package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox/limit"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/session"
)

const (
	fileName = "config.toml"
	maxFile  = 1 << 20
	maxKeys  = 10_000 // The library's time grows with the square of the number of keys.
)

// file is a config.toml.
type file struct {
	settings.Layer
	tables
	hooks  []Hook
	limits limit.Set                      // A limit that is not given is zero.
	rules  [policy.Deny + 1][]policy.Rule // The index is the rules' effect.

	path   string
	lines  []string
	places map[string]int // The map gives the line of each key.
	digest string
}

// tables holds, by name, what only the user's own file can define.
type tables struct {
	models    map[string]catalog.Entry
	endpoints map[string]endpoint
	agents    map[string]agent.Profile
	sandboxes map[string]Sandbox
}

func newFile(path string) file {
	return file{path: path, places: map[string]int{}, tables: tables{
		map[string]catalog.Entry{}, map[string]endpoint{}, map[string]agent.Profile{}, map[string]Sandbox{},
	}}
}

func (f *file) errorAt(line int, err error) error {
	return fmt.Errorf("%w config: %s:%d: %w", session.ErrInvalid, f.path, line, err)
}

// readText reads config.toml or a list of MCP servers. A missing file is empty.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err == nil && !info.Mode().IsRegular() { // A project's file may be a link to a pipe, which would never end.
		return "", fmt.Errorf("%w config: %s is not a file", session.ErrInvalid, path)
	}
	r, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, cut, err := textfile.Read(r, maxFile)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if cut {
		return "", fmt.Errorf("%w config: %s is over the limit of %d MiB", session.ErrInvalid, path, maxFile>>20)
	}
	return text, nil
}

func readFile(path string) (file, error) {
	f := newFile(path)
	text, err := readText(path)
	if err != nil {
		return f, err
	}
	if strings.Count(text, "=")+strings.Count(text, "[") > maxKeys {
		return f, fmt.Errorf("%w config: %s is over the limit of %d keys, tables and lists, counted by = and [", session.ErrInvalid, path, maxKeys)
	}
	f.lines, f.digest = strings.Split(text, "\n"), digest(text)
	if line, err := f.decode(text); err != nil {
		return f, f.errorAt(line, err)
	}
	return f, nil
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// decode checks the values itself, because the library gives no line for an
// error in a number, and speaks of Go's types.
func (f *file) decode(text string) (line int, err error) {
	var values map[string]any
	if err := toml.Unmarshal([]byte(text), &values); err != nil {
		return syntaxError(text, err)
	}
	for _, place := range keyPlaces(text) {
		key := place.key[0]
		line = place.line
		f.places[key] = line
		switch effect, isRule := effects[key]; {
		case isRule:
			line, err = f.setRules(effect, values[key], line)
		case key == "models":
			err = f.setModel(place.key, values[key])
		case key == "limits":
			err = f.setLimits(place.key, values[key])
		case key == "hooks":
			err = f.setHooks(values[key], line)
		case key == "agents":
			err = eachTable(place.key, values[key], agentForm, f.setAgent)
		case key == "sandboxes":
			err = eachTable(place.key, values[key], sandboxForm, f.setSandbox)
		case key == "providers":
			err = eachTable(place.key, values[key], endpointForm, f.setEndpoint)
		default:
			err = f.set(key, values[key])
		}
		if err != nil {
			return line, err
		}
	}
	return 0, nil
}

// effects lists the keys that hold rules.
var effects = map[string]policy.Effect{"allow": policy.Allow, "ask": policy.Ask, "deny": policy.Deny}

// setRules takes the rules of a key on a line, and returns the line of the last rule that it read.
func (f *file) setRules(effect policy.Effect, value any, line int) (int, error) {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		text, ok := item.(string)
		if !ok {
			return line, fmt.Errorf(`%[1]s takes a list of rules in quotes, as in %[1]s = ["bash(git push)", "write(docs/**)"]`, effect)
		}
		// The library gives no place for the items of a list.
		holds := func(l string) bool {
			return !strings.HasPrefix(strings.TrimSpace(l), "#") && (strings.Contains(l, strconv.Quote(text)) || strings.Contains(l, "'"+text+"'"))
		}
		line += max(0, slices.IndexFunc(f.lines[line-1:], holds))
		rule, err := policy.ParseRule(effect, text, fmt.Sprint(f.path, ":", line))
		if err != nil {
			return line, err
		}
		f.rules[effect] = append(f.rules[effect], rule)
	}
	return line, nil
}

// set takes a key that has a row in the table of settings.
func (f *file) set(key string, value any) error {
	var keys []string
	for _, s := range settings.Table {
		switch s.File {
		case "":
		case key:
			return s.SetFile(&f.Layer, value)
		default:
			keys = append(keys, s.File)
		}
	}
	slices.Sort(keys)
	return fmt.Errorf("unknown key %q; the keys are %s", key, strings.Join(keys, ", "))
}

func syntaxError(text string, err error) (line int, _ error) {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	if strings.HasSuffix(message, "at start of value") {
		message = `text must be in straight quotes, as in key = "text"`
	}
	line = 1
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = decode.Position()
		if lines := strings.Split(text, "\n"); line <= len(lines) {
			if strings.ContainsRune(lines[line-1], '\u00a0') {
				message += "; the line has a no-break space, as text from a web page may"
			}
			message += fmt.Sprintf(" (in: %.80s)", strings.TrimSpace(lines[line-1]))
		}
	}
	return line, errors.New(message)
}

// keyPlace is a table's header, or a key above the first table.
type keyPlace struct {
	key  toml.Key
	line int
}

// keyPlaces lists the places of the keys in valid TOML, in their order.
func keyPlaces(text string) (places []keyPlace) {
	var p unstable.Parser
	p.Reset([]byte(text))
	for line, at, inTable := 1, 0, false; p.NextExpression(); {
		e := p.Expression()
		if e.Kind == unstable.KeyValue && inTable {
			continue
		}
		inTable = e.Kind != unstable.KeyValue
		var key toml.Key
		for parts := e.Key(); parts.Next(); {
			start := int(parts.Node().Raw.Offset)
			key = append(key, string(parts.Node().Data))
			line += strings.Count(text[at:start], "\n")
			at = start
		}
		places = append(places, keyPlace{key, line})
	}
	return places
}
