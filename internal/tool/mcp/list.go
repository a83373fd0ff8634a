package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxTools = 2000 // of one server, and so also its pages

// listing is what a server offers.
type listing struct {
	Tools        []listedTool `json:"tools"`
	Instructions string       `json:"instructions,omitempty"`
}

// listedTool is a tool as its server wrote it.
type listedTool struct {
	Name        string               `json:"name"`
	Title       string               `json:"title,omitempty"`
	Description string               `json:"description,omitempty"`
	InputSchema json.RawMessage      `json:"inputSchema,omitempty"`
	Annotations *sdk.ToolAnnotations `json:"annotations,omitempty"`
	Execution   any                  `json:"execution,omitempty"`
}

// needsTasks reports a tool that fails unless it is called as a task, which belay does not do.
func (t listedTool) needsTasks() bool {
	execution, _ := t.Execution.(map[string]any)
	return execution["taskSupport"] == "required"
}

// listTools reads every page, and keeps the first tool of each name.
func listTools(ctx context.Context, session *sdk.ClientSession) (listing, error) {
	list, names, cursors := listing{Instructions: session.InitializeResult().Instructions}, map[string]bool{}, map[string]bool{}
	for cursor := ""; !cursors[cursor]; { // the last page leads back to ""
		cursors[cursor] = true
		page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			// It is asked even if it declares no tools, as some forget to.
			can := session.InitializeResult().Capabilities
			if (can == nil || can.Tools == nil) && ctx.Err() == nil && !needsCredentials(err) {
				break
			}
			return listing{}, err
		}
		tools, err := exactTools(page)
		if err != nil {
			return listing{}, err
		}
		for _, t := range tools {
			if !names[t.Name] {
				list.Tools, names[t.Name] = append(list.Tools, t), true
			}
		}
		cursor = page.NextCursor
		if max(len(list.Tools), len(cursors)) > maxTools {
			return listing{}, fmt.Errorf("it lists over the limit of %d tools or pages", maxTools)
		}
	}
	return list, nil
}

// exactTools gives a page's tools as they were written, less those that the SDK has found invalid.
func exactTools(page *sdk.ListToolsResult) (tools []listedTool, _ error) {
	if len(page.Tools) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(keptExact(page.Meta), &tools); err != nil {
		return nil, fmt.Errorf("its list of tools: %w", err)
	}
	valid := map[string]bool{}
	for _, t := range page.Tools {
		if t != nil {
			valid[t.Name] = true
		}
	}
	return slices.DeleteFunc(tools, func(t listedTool) bool { return !valid[t.Name] }), nil
}

// listPath depends on all that can make it another server. A request's server never has the list that a person's sign-in got.
func (s *server) listPath() string {
	d := s.def
	identity := []any{d.Name, d.Command, d.Env, d.Dir, d.URL, d.Header}
	if d.URL != "" && !d.Personal {
		identity = append(identity, "guest")
	}
	return filepath.Join(s.opts.Lists, fmt.Sprintf("%x.json", sha256.Sum256(fmt.Appendf(nil, "%q", identity))))
}

// loadList also reads a bare list of tools, which a turn that an earlier release parked may depend on.
func (s *server) loadList() (list listing, ok bool) {
	data, err := os.ReadFile(s.listPath())
	ok = err == nil && (json.Unmarshal(data, &list) == nil || json.Unmarshal(data, &list.Tools) == nil)
	return list, ok
}

// saveList may fail: the next process then waits for the server.
func (s *server) saveList(list listing) {
	data, err := json.Marshal(list)
	if err != nil {
		return
	}
	text := s.opts.Mask(string(data))
	if old, _ := os.ReadFile(s.listPath()); string(old) == text || os.MkdirAll(s.opts.Lists, 0o700) != nil {
		return
	}
	f, err := os.CreateTemp(s.opts.Lists, "new-")
	if err != nil {
		return
	}
	_, err = f.WriteString(text)
	if errors.Join(err, f.Close()) != nil || os.Rename(f.Name(), s.listPath()) != nil {
		_ = os.Remove(f.Name())
	}
}
