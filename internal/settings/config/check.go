package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/session"
)

// These go from the loosest to the strictest.
var (
	approveModes = []string{"all", "auto", "ask", "none"}
	sandboxes    = []string{"none", "os"}
)

const defaultApprove, defaultSandbox = "auto", "os"

// ApproveModes lists the values of the approve setting.
func ApproveModes() []string { return slices.Clone(approveModes) }

// checkModel, like the other checks, accepts "", which means unset.
func checkModel(name string) error {
	if vendor, id, _ := strings.Cut(name, "/"); name == "" || vendor != "" && id != "" {
		return nil
	}
	return fmt.Errorf("model %q is not PROVIDER/ID, such as openai/gpt-6.2-sol or llama/model.gguf", name)
}

func checkBaseURL(text string) error {
	u, err := url.Parse(text)
	switch {
	case text == "":
		return nil
	case err == nil && u.User != nil:
		return errors.New("base URL holds a user name or password, which would be stored: put the key in the provider's variable")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.Host, "*"): // to an agent's sandbox, that is a glob
		return errors.New("base URL must be like http://localhost:8080/v1")
	}
	return nil
}

func checkApprove(mode string) error { return oneOf("approve", mode, approveModes) }

func checkThinking(level string) error {
	return oneOf("thinking", level, []string{"off", "low", "medium", "high"})
}

func checkToolCalls(how string) error { return oneOf("tool_calls", how, []string{"native", "text"}) }

func oneOf(setting, value string, values []string) error {
	if value != "" && !slices.Contains(values, value) {
		return fmt.Errorf("%s is %q, and must be one of %s", setting, value, strings.Join(values, ", "))
	}
	return nil
}

// looser reports whether a comes before b in an order; "" is the earliest.
func looser(order []string, a, b string) bool { return slices.Index(order, a) < slices.Index(order, b) }

// SessionRules parses the rules in a session's settings.
func SessionRules(s session.Settings) ([]policy.Rule, error) {
	var rules []policy.Rule
	for effect, texts := range [][]string{policy.Allow: s.Allow, policy.Ask: s.Ask, policy.Deny: s.Deny} {
		for _, text := range texts {
			rule, err := policy.ParseRule(policy.Effect(effect), text, "the session's settings")
			if err != nil {
				return nil, err
			}
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

// Check refuses settings with a value that can never work.
func Check(s session.Settings, source string) error {
	_, err := SessionRules(s)
	if s.Agent == "" || s.Agent == Native { // an agent may have names of its own, such as "sonnet"
		err = cmp.Or(err, checkModel(s.Model))
	}
	err = cmp.Or(err, checkAgent(s.Agent), checkBaseURL(s.BaseURL), checkApprove(s.Approve), checkSandbox(s.Sandbox), checkThinking(s.Thinking), checkToolCalls(s.ToolCalls))
	for _, name := range s.Fallback {
		err = cmp.Or(err, checkModel(cmp.Or(name, "/")))
	}
	if !(s.MaxCost >= 0 && s.MaxCost <= math.MaxFloat64) || min(s.ContextWindow, s.MaxOutput, s.MaxSteps) < 0 || min(s.ApprovalTimeoutMS, s.MaxTokens, s.TimeoutMS) < 0 {
		err = errors.New("a number of tokens or steps, a cost or a timeout is out of range")
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", session.ErrInvalid, source, err)
	}
	return nil
}
