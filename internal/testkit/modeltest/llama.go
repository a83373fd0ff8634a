package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// LlamaProps describes a [Llama].
type LlamaProps struct {
	Slots, Window int
	Key           string // If Key is set, every request must have it.
	Vision        *bool  // With nil the server does not say, as older builds do not.
	NoTools       bool   // NoTools says that the chat template has no tools.
	Loading       bool
	Forgetful     bool // Forgetful makes a request empty the other slots, as it does without --parallel.
}

// Llama is a mock llama-server. Beyond what [Chat] refuses, it fails the test for
// a request that names no slot, or names a slot that [Llama.Linger] keeps busy.
type Llama struct {
	*Server

	state   sync.Mutex
	props   LlamaProps
	slots   map[int]llamaSlot
	linger  bool
	fetches map[string]int
}

type llamaSlot struct {
	working bool
	last    Request // last is the cached prompt.
}

// NewLlama starts a mock llama-server, until the test ends.
func NewLlama(t testing.TB, props LlamaProps, script func(Request) Reply) *Llama {
	t.Helper()
	l := &Llama{props: props, slots: map[int]llamaSlot{}, fetches: map[string]int{}}
	l.Server = &Server{t: t, dialect: Dialect{base: Chat.base, path: Chat.path, parse: l.parse, render: l.render}, script: script}
	l.start(l.route)
	return l
}

// Restart changes the server, and empties its slots.
func (l *Llama) Restart(props LlamaProps) {
	l.state.Lock()
	defer l.state.Unlock()
	l.props = props
	clear(l.slots)
}

// Linger keeps a slot busy after its client has left, until Linger is called with false.
func (l *Llama) Linger(on bool) {
	l.state.Lock()
	defer l.state.Unlock()
	if l.linger = on; !on {
		maps.DeleteFunc(l.slots, func(_ int, s llamaSlot) bool { return s.working })
	}
}

// Fetches counts the GETs of a path.
func (l *Llama) Fetches(path string) int {
	l.state.Lock()
	defer l.state.Unlock()
	return l.fetches[path]
}

// Slot returns the slot that a request is pinned to, or -1.
func (r Request) Slot() int {
	wire := struct {
		Slot int `json:"id_slot"`
	}{-1}
	_ = json.Unmarshal(r.Body, &wire) // The body has been parsed before.
	return wire.Slot
}

func (l *Llama) route(w http.ResponseWriter, r *http.Request) {
	status, document := l.document(r)
	if status == 0 {
		l.serve(w, r)
		return
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document)
}

// document answers every request except a request for a reply, for which it returns the status 0.
func (l *Llama) document(r *http.Request) (status int, _ any) {
	l.state.Lock()
	defer l.state.Unlock()
	if r.Method == http.MethodGet {
		l.fetches[r.URL.Path]++
	}
	switch p := l.props; {
	case p.Loading:
		return 503, object{"error": object{"code": 503, "type": "unavailable_error", "message": "Loading model"}}
	case p.Key != "" && r.Header.Get("Authorization") != "Bearer "+p.Key:
		return 401, object{"error": object{"code": 401, "type": "authentication_error", "message": "Invalid API Key"}}
	case r.URL.Path == "/props":
		props := object{
			"total_slots": p.Slots, "default_generation_settings": object{"n_ctx": p.Window},
			"chat_template_caps": object{"supports_tools": !p.NoTools, "supports_tool_calls": !p.NoTools},
		}
		if p.Vision != nil {
			props["modalities"] = object{"vision": *p.Vision}
		}
		return 200, props
	case r.URL.Path == "/slots":
		var slots []object
		for id := range p.Slots {
			slots = append(slots, object{"id": id, "n_ctx": p.Window, "is_processing": l.slots[id].working})
		}
		return 200, slots
	}
	return 0, nil
}

func (l *Llama) parse(r *http.Request, body []byte) (Request, error) {
	req, err := parseChat(r, body)
	if err != nil {
		return req, err
	}
	l.state.Lock()
	defer l.state.Unlock()
	req.Body = body
	switch id := req.Slot(); {
	case id < 0 || id >= l.props.Slots:
		return req, fmt.Errorf("id_slot is %d, with %d slots", id, l.props.Slots)
	case l.slots[id].working:
		return req, fmt.Errorf("slot %d is still at work", id)
	case l.props.Vision != nil && !*l.props.Vision && strings.Contains(string(body), `"type":"image_url"`):
		return req, errors.New("image input is not supported")
	}
	return req, nil
}

func (l *Llama) render(r Reply, req Request) (content, end []event) {
	l.state.Lock()
	defer l.state.Unlock()
	id := req.Slot()
	if last := l.slots[id].last; req.Extends(last) == nil {
		r.Cached = len(last.Body) / 4
	}
	if l.props.Forgetful {
		clear(l.slots)
	}
	l.slots[id] = llamaSlot{last: req, working: l.linger && r.Fault == Hang}

	content, end = renderChat(r, req)
	if !strings.Contains(string(req.Body), `"return_progress":true`) {
		return content, end
	}
	total, _ := r.usage(req)
	var progress []event
	for _, processed := range []int{r.Cached, total} {
		e := chatChoice(object{"role": "assistant", "content": nil}, nil)
		e.data.(object)["prompt_progress"] = object{"total": total, "cache": r.Cached, "processed": processed}
		progress = append(progress, e)
	}
	return slices.Concat(progress, content), end
}
