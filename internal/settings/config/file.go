package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox/limit"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/session"
)

const (
	fileName = "config.toml"
	maxFile  = 1 << 20
	maxKeys  = 10_000 // the library's time grows with their square
)

// file is a config.toml.
type file struct {
	session.Settings
	retries          int // below zero if it is not given
	firstByteTimeout time.Duration
	silenceTimeout   time.Duration
	approvalTimeout  time.Duration
	hooks            []Hook
	taskDepth        int // below zero if it is not given
	retention        time.Duration
	noWatch          bool
	passEnv          []string
	limits           limit.Set // Those that are not given are zero.
	undoBudget       int64
	models           map[string]catalog.Entry
	endpoints        map[string]endpoint
	agents           map[string]agent.Profile
	sandboxes        map[string]Sandbox
	rules            [policy.Deny + 1][]policy.Rule // by effect

	path   string
	lines  []string
	places map[string]int // the line of each key
	digest string         // of the text
}

// keys gives, for each key, the function that checks a value and stores it in f.
func (f *file) keys() map[string]func(string) error {
	return map[string]func(string) error{
		"model":              word(&f.Model, checkModel),
		"base_url":           word(&f.BaseURL, checkBaseURL),
		"approve":            word(&f.Approve, checkApprove),
		"sandbox":            word(&f.Sandbox, checkSandbox),
		"agent":              word(&f.Agent, checkAgent),
		"context_window":     count(&f.ContextWindow),
		"thinking":           word(&f.Thinking, checkThinking),
		"tool_calls":         word(&f.ToolCalls, checkToolCalls),
		"max_output_tokens":  count(&f.MaxOutput),
		"retries":            count(&f.retries),
		"task_depth":         count(&f.taskDepth),
		"retention":          duration(&f.retention),
		"checkpoints":        unless(&f.NoCheckpoints),
		"watch":              unless(&f.noWatch),
		"undo_budget":        size(&f.undoBudget),
		"approval_timeout":   duration(&f.approvalTimeout),
		"first_byte_timeout": duration(&f.firstByteTimeout),
		"silence_timeout":    duration(&f.silenceTimeout),
	}
}

// lists is like keys, for those that take a list of texts. Each item is checked.
func (f *file) lists() map[string]func(string) error {
	return map[string]func(string) error{
		"fallback":   item(&f.Fallback, func(name string) error { return checkModel(cmp.Or(name, "/")) }),
		"pass_env":   item(&f.passEnv, CheckPassEnv),
		"llama_args": item(&f.LlamaArgs, func(string) error { return nil }),
	}
}

// readFile reads a config file. One that is missing is empty.
func readFile(path string) (file, error) {
	f := file{retries: -1, taskDepth: -1, path: path, places: map[string]int{}}
	// A project's file may be a link to a pipe, which would never end.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err == nil && !info.Mode().IsRegular() {
		return f, fmt.Errorf("%w config: %s is not a file", session.ErrInvalid, path)
	}
	r, err := os.Open(path)
	if err != nil {
		return f, err
	}
	defer r.Close()
	text, cut, err := textfile.Read(r, maxFile)
	if err != nil {
		return f, fmt.Errorf("%s: %w", path, err)
	} else if cut {
		return f, fmt.Errorf("%w config: %s is over the limit of %d MiB", session.ErrInvalid, path, maxFile>>20)
	}
	if strings.Count(text, "=")+strings.Count(text, "[") > maxKeys {
		return f, fmt.Errorf("%w config: %s is over the limit of %d keys, tables and lists, counted by = and [", session.ErrInvalid, path, maxKeys)
	}
	f.lines, f.digest = strings.Split(text, "\n"), digest(text)
	if line, err := f.decode(text); err != nil {
		return f, fmt.Errorf("%w config: %s:%d: %w", session.ErrInvalid, path, line, err)
	}
	f.ApprovalTimeoutMS = Milliseconds(f.approvalTimeout)
	return f, nil
}

// Milliseconds rounds up, so that a short time does not become none.
func Milliseconds(d time.Duration) int64 {
	return int64(math.Ceil(float64(d) / float64(time.Millisecond)))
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
			err = f.setAgents(place.key, values[key])
		case key == "sandboxes":
			err = f.setSandboxes(values[key])
		case key == "providers":
			err = f.setEndpoints(place.key, values[key])
		default:
			err = f.set(key, values[key])
		}
		if err != nil {
			return line, err
		}
	}
	return 0, nil
}

// setModel takes a table such as [models."openai/qwen3"].
func (f *file) setModel(key toml.Key, value any) error {
	const form = `write a table like [models."openai/NAME"], with numbers for any of context_window, input, output, cache_read and cache_write, ` +
		`and any tiers = [{ above = TOKENS, input = PRICE, output = PRICE }]`
	if len(key) != 2 || checkModel(key[1]) != nil {
		return errors.New(form)
	}
	var e catalog.Entry
	err := table(value, key[1], &e)
	if e.Model = key[1]; err != nil || !e.Valid() {
		return misshapen(form, err)
	}
	tables, _ := value.(map[string]any)
	given, _ := tables[key[1]].(map[string]any)
	e.Free = given["input"] != nil && given["output"] != nil && e.Input+e.Output == 0
	if f.models == nil {
		f.models = map[string]catalog.Entry{}
	}
	f.models[key[1]] = e
	return nil
}

// table decodes one of a value's tables, strictly.
func table(value any, name string, to any) error {
	tables, _ := value.(map[string]any)
	text, err := toml.Marshal(tables[name])
	if err != nil {
		return err
	}
	return toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(to)
}

// misshapen says how to write a table, after naming any key that it cannot have.
func misshapen(form string, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return fmt.Errorf("this table has the unknown key %q (a setting of belay's own goes above the first table); %s", unknown.Errors[0].Key()[0], form)
	}
	return errors.New(form)
}

// effects gives the keys that hold rules.
var effects = map[string]policy.Effect{"allow": policy.Allow, "ask": policy.Ask, "deny": policy.Deny}

// setRules takes the rules of a key on a line, and returns the line that it got to.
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

func (f *file) set(key string, value any) error {
	keys, lists := f.keys(), f.lists()
	if add := lists[key]; add != nil {
		return each(key, value, add)
	} else if keys[key] == nil {
		names := slices.Concat(slices.Sorted(maps.Keys(keys)), slices.Sorted(maps.Keys(lists)), slices.Sorted(maps.Keys(effects)), []string{"agents", "hooks", "limits", "models", "providers", "sandboxes"})
		return fmt.Errorf("unknown key %q; the keys are %s", key, strings.Join(names, ", "))
	}
	switch value.(type) {
	case []any, map[string]any:
		return fmt.Errorf("%s takes a single value, not a list or a table", key)
	}
	return keys[key](fmt.Sprint(value))
}

// each goes over a list, or a single value that stands for one.
func each(key string, value any, add func(string) error) error {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		switch item.(type) {
		case []any, map[string]any:
			return fmt.Errorf(`%[1]s takes a plain list, as in %[1]s = ["one", "two"]`, key)
		}
		if err := add(fmt.Sprint(item)); err != nil {
			return err
		}
	}
	return nil
}

func item(to *[]string, check func(string) error) func(string) error {
	return func(value string) error {
		*to = append(*to, value)
		return check(value)
	}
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

func word(to *string, check func(string) error) func(string) error {
	return func(value string) error {
		if *to = value; value == "" {
			return errors.New("the value is empty; to get the default, remove the line")
		}
		return check(value)
	}
}

func count(to *int) func(string) error {
	return func(value string) error {
		n, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return fmt.Errorf("%q is not a whole number from 0 up", value)
		}
		*to = int(n)
		return nil
	}
}

func unless(to *bool) func(string) error {
	return func(value string) error {
		if *to = value == "false"; !*to && value != "true" {
			return fmt.Errorf("%q is neither true nor false", value)
		}
		return nil
	}
}

func size(to *int64) func(string) error {
	return func(value string) error {
		bytes, err := humanize.ParseBytes(value)
		// The parser takes a bare number as bytes and "1,5" as 15, and people mean neither.
		ambiguous := strings.Contains(value, ",") || strings.Trim(value, "0123456789. ") == ""
		if *to = int64(bytes); err != nil || *to <= 0 || ambiguous {
			return fmt.Errorf(`%q is not a size such as "500MiB" or "20GiB"`, value)
		}
		return nil
	}
}

func duration(to *time.Duration) func(string) error {
	return func(value string) (err error) {
		*to, err = time.ParseDuration(value)
		if days, daysErr := strconv.ParseUint(strings.TrimSuffix(value, "d"), 10, 16); daysErr == nil && strings.HasSuffix(value, "d") {
			*to, err = time.Duration(days)*24*time.Hour, nil
		}
		if err != nil || *to <= 0 {
			return fmt.Errorf(`%q is not a time such as "90s", "10m" or "30d"`, value)
		}
		return nil
	}
}
