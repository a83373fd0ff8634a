package mcptest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// Remote is a server on Streamable HTTP that answers with exactly the JSON that it is given.
// Set the fields before it serves.
type Remote struct {
	Tools        string // Tools is the JSON of the items in the list of tools.
	Instructions string
	Stream       bool // Stream sends answers as events, whose data has several lines and CRLF.

	// Call returns a call's result, or the whole answer if that has an "error" key.
	// It may instead write a response itself, and return "".
	Call func(w http.ResponseWriter, r *http.Request, name, arguments string) string

	// Expired is the status for a session that the server has forgotten. The default is 404.
	Expired int

	mu       sync.Mutex
	sessions int
	oldest   int // The server has forgotten the sessions before oldest.
}

// Tool is the JSON of a tool that takes any arguments.
func Tool(name string) string {
	return fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name)
}

// Text is the JSON of a result that has only text.
func Text(text string) string { return fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, text) }

// Forget ends every session, and returns how many have been opened.
func (s *Remote) Forget() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.oldest = s.sessions + 1
	return s.sessions
}

// session opens a session or checks the request's, and reports whether the session is known.
func (s *Remote) session(w http.ResponseWriter, r *http.Request, opens bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if opens {
		s.sessions++
		w.Header().Set("Mcp-Session-Id", fmt.Sprint(s.sessions))
		return true
	}
	var id int
	_, err := fmt.Sscan(r.Header.Get("Mcp-Session-Id"), &id)
	return err == nil && id >= s.oldest
}

// ServeHTTP implements [http.Handler].
func (s *Remote) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in request
	data, _ := io.ReadAll(r.Body) // A body that is cut short fails to decode.
	if r.Method != http.MethodPost || json.Unmarshal(data, &in) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	if !s.session(w, r, in.Method == "initialize") {
		status := http.StatusNotFound
		if s.Expired != 0 {
			status = s.Expired
		}
		http.Error(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No valid session ID"}}`, status)
		return
	}
	result := ""
	switch in.Method {
	case "initialize":
		result = fmt.Sprintf(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"remote","version":"1"},"instructions":%q}`, s.Instructions)
	case "tools/list":
		result = `{"tools":[` + s.Tools + `]}`
	case "tools/call":
		result = s.Call(w, r, in.Params.Name, string(in.Params.Arguments))
	default:
		w.WriteHeader(http.StatusAccepted)
	}
	if result != "" {
		s.answer(w, in.ID, result)
	}
}

func (s *Remote) answer(w http.ResponseWriter, id json.RawMessage, result string) {
	rest := `"result":` + result + "}"
	if strings.HasPrefix(result, `{"error":`) {
		rest = result[1:]
	}
	if s.Stream {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, ": a comment\r\n\r\nevent: message\r\ndata: {\"jsonrpc\":\"2.0\",\"id\":%s,\r\ndata:%s\r\n\r\n", id, rest)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s`, id, rest)
}
