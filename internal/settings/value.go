package settings

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/belay/belay/internal/guard/policy"
)

// Native is the agent setting that stands for belay's own loop.
const Native = "native"

const lettersAndDigits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

var (
	errEmpty      = errors.New("the value is empty; to get the default, remove the line")
	errOutOfRange = errors.New("a number of tokens or steps, a cost or a timeout is out of range")
)

// Provider returns the first part of a model's name, PROVIDER/ID.
func Provider(model string) string {
	provider, _, _ := strings.Cut(model, "/")
	return provider
}

// CheckModel refuses a name that is not PROVIDER/ID.
func CheckModel(name string) error {
	if provider, id, _ := strings.Cut(name, "/"); provider == "" || id == "" {
		return fmt.Errorf("model %q is not PROVIDER/ID, such as openai/gpt-6.2-sol or llama/model.gguf", name)
	}
	return nil
}

// CheckBaseURL accepts an empty text, or an HTTP URL with no login.
func CheckBaseURL(text string) error {
	u, err := url.Parse(text)
	switch {
	case text == "":
		return nil
	case err == nil && u.User != nil:
		return errors.New("base URL holds a user name or password, which would be stored: put the key in the provider's variable")
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Host == "", strings.Contains(u.Host, "*"): // An agent's sandbox reads * as a glob.
		return errors.New("base URL must be like http://localhost:8080/v1")
	}
	return nil
}

// CheckAgent checks the form of an agent's name, and not whether the agent exists.
func CheckAgent(name string) error {
	if len(name) > 64 || strings.Trim(name, lettersAndDigits+"._-") != "" {
		return fmt.Errorf("agent %.80q is not a name: put its command in config.toml, under [agents.NAME]", name)
	}
	return nil
}

// CheckSandbox checks the form of a sandbox's name, and not whether the sandbox exists.
func CheckSandbox(name string) error {
	if len(name) > 64 || strings.Trim(name, lettersAndDigits+"_-") != "" {
		return fmt.Errorf("sandbox is %.80q, and must be one of none, os, daytona or the NAME of [sandboxes.NAME] in your config", name)
	}
	return nil
}

// CheckPassEnv refuses what is not the name of a variable that may be passed on to commands.
func CheckPassEnv(name string) error {
	if name == "" || strings.ContainsAny(name, "=$*?, \t\r\n\x00") {
		before, _, _ := strings.Cut(name, "=") // A secret value may follow.
		return fmt.Errorf("%.80q: to pass a variable on, give only its name, such as GH_TOKEN, and one at a time", before)
	}
	if slices.Contains(OwnSecrets(), name) {
		return fmt.Errorf("%s cannot be passed on: a command could use it to control belay", name)
	}
	return nil
}

// OwnSecrets lists the variables with which a program could act as belay, or command it.
func OwnSecrets() (names []string) {
	for _, v := range Variables {
		if v.Secret {
			names = append(names, v.Name)
		}
	}
	return names
}

func checkRule(text string) error {
	_, err := policy.ParseRule(policy.Deny, text, "")
	return err
}

// OneOf accepts one of the choices or an empty value. With no choices it accepts any value.
func OneOf(name, value string, choices []string) error {
	if value != "" && choices != nil && !slices.Contains(choices, value) {
		return fmt.Errorf("%s is %q, and must be one of %s", name, value, strings.Join(choices, ", "))
	}
	return nil
}

// Milliseconds rounds up, so that a short time does not become zero.
func Milliseconds(d time.Duration) int64 {
	return int64(math.Ceil(float64(d) / float64(time.Millisecond)))
}

// ParseDuration reads a time above zero, in Go's units or in days.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	number, inDays := strings.CutSuffix(text, "d")
	if days, daysErr := strconv.ParseUint(number, 10, 16); inDays && daysErr == nil {
		d, err = time.Duration(days)*24*time.Hour, nil
	}
	if err != nil || d <= 0 {
		return 0, fmt.Errorf(`%q is not a time such as "90s", "10m" or "30d"`, text)
	}
	return d, nil
}

// ParseSize reads a size above zero, with its unit.
func ParseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	// The parser takes a bare number as bytes and "1,5" as 15, and people mean neither.
	ambiguous := strings.Contains(text, ",") || strings.Trim(text, "0123456789. ") == ""
	if err != nil || int64(size) <= 0 || ambiguous {
		return 0, fmt.Errorf(`%q is not a size such as "500MiB" or "20GiB"`, text)
	}
	return int64(size), nil
}

func (u unit) parse(text string) (int64, error) {
	switch u {
	case milliseconds:
		d, err := ParseDuration(text)
		return Milliseconds(d), err
	case bytes:
		return ParseSize(text)
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number from 0 up", text)
	}
	return int64(n), nil
}
