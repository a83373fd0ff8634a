package config

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/sandbox/limit"
	"github.com/belay/belay/internal/settings"
)

// leastSize is the lowest limit in bytes. Not even a shell runs in less, so a lower value has the wrong unit.
const leastSize = 1 << 20

// Limits returns the limits on the commands of a session.
func (c *Config) Limits() limit.Set { return c.limits.Or(limit.Default()) }

// setLimits takes the table [limits].
func (f *file) setLimits(key toml.Key, value any) error {
	const form = `write a table like [limits], with any of memory = "4GiB", processes = 1000 and tmp = "2GiB"; "none" lifts one`
	values, isTable := value.(map[string]any)
	if !isTable || len(key) > 2 {
		return errors.New(form)
	}
	fields := limitFields(&f.limits)
	for name, value := range values {
		to, text := fields[name], fmt.Sprint(value)
		var err error
		switch {
		case to == nil:
			return unknownKey(name, form)
		case text == "none":
			*to = limit.None
		case name == "processes":
			if *to, err = strconv.ParseInt(text, 10, 20); err != nil || *to < 1 {
				err = fmt.Errorf("%q is not a whole number from 1 to %d", text, 1<<19-1)
			}
		default:
			*to, err = settings.ParseSize(text)
			if err == nil && *to < leastSize {
				err = fmt.Errorf("%q is less than 1MiB", text)
			}
		}
		if err != nil {
			return fmt.Errorf(`%s: %w; "none" lifts the limit`, name, err)
		}
	}
	return nil
}

// tightenLimits drops the limits of a project's file that are higher than those that hold without it.
func (c *Config) tightenLimits(f *file) {
	if f.limits == (limit.Set{}) {
		return
	}
	current := c.Limits()
	wanted, allowed := limitFields(&f.limits), limitFields(&current)
	for _, name := range []string{"memory", "processes", "tmp"} {
		if *wanted[name] > *allowed[name] {
			c.ignore(f, "limits."+name, "")
			*wanted[name] = 0
		}
	}
}

func limitFields(s *limit.Set) map[string]*int64 {
	return map[string]*int64{"memory": &s.Memory, "processes": &s.Processes, "tmp": &s.Tmp}
}
