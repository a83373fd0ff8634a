// Package web provides the web_fetch tool, which gets a URL and gives it as text or an image.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

// Name is the tool's name.
const Name = "web_fetch"

type input struct {
	URL string `json:"url"`
}

// Tool returns web_fetch, whose requests leave through a client.
func Tool(client *egress.Client) tool.Tool {
	return tool.Tool{
		Tool: model.Tool{
			Name:        Name,
			Description: "GET a URL, with no login. HTML comes as Markdown.",
			Schema:      json.RawMessage(`{"type":"object","properties":{"url":{"type":"string"}},"required":["url"]}`),
		},
		ReadOnly: true,
		Prepare:  tool.Typed(func(in input) (tool.Action, error) { return prepare(client, in) }),
	}
}

func prepare(client *egress.Client, in input) (tool.Action, error) {
	target, err := parseGiven(in.URL)
	if err != nil {
		return tool.Action{}, err
	}
	// Nobody is asked to approve a request that could not be made.
	if err := client.Check(target.Hostname()); err != nil {
		return tool.Action{}, unreachable(target, err)
	}
	return tool.Action{
		Access:  sandbox.Access{Hosts: []string{target.Hostname()}},
		Sends:   in.URL,
		Preview: "GET " + target.String(),
		Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
			return fetch{client: client, permit: call.Access.Permit, timeout: timeout}.run(ctx, target)
		},
	}, nil
}

// unreachable words a failure to reach a host. A refusal leaves out the address, which a server's tenant should not learn.
func unreachable(target *url.URL, err error) error {
	switch {
	case errors.Is(err, egress.ErrLocal):
		return fmt.Errorf("%s was not fetched: web_fetch does not reach this machine or link-local addresses. For a local server, use curl in bash", target)
	case errors.Is(err, egress.ErrPrivate):
		return fmt.Errorf("%s was not fetched: %w", target, egress.ErrPrivate)
	}
	return fmt.Errorf("%s could not be fetched: %w", target, err)
}
