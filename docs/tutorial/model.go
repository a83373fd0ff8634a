// This program stands in for a model in the tutorial. It serves the Chat
// Completions API on a free loopback port, prints its base URL, and answers a
// few known prompts from a script.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"
)

type object = map[string]any

// scripts holds the replies to each prompt, in order.
var scripts = map[string][]object{
	"fix the failing test": {
		call("bash", object{"command": "sh test.sh"}),
		call("read", object{"path": "total.sh"}),
		call("edit", object{"path": "total.sh", "old_text": "total - n", "new_text": "total + n"}),
		call("bash", object{"command": "sh test.sh"}),
		say("total.sh subtracted each number. It now adds them."),
	},
	"commit the fix": {
		call("bash", object{"command": "git commit -qam Fix"}),
		say("I committed the fix."),
	},
	"build it": {
		call("bash", object{"command": "sh build.sh"}),
		call("bash", object{"command": "cat build.log"}),
		say("The build started once, and did not finish."),
	},
}

func say(text string) object {
	return object{"delta": object{"content": text}, "finish_reason": "stop"}
}

func call(tool string, arguments object) object {
	text, _ := json.Marshal(arguments) // A map of strings always encodes.
	calls := []object{{"index": 0, "type": "function", "function": object{"name": tool, "arguments": string(text)}}}
	return object{"delta": object{"tool_calls": calls}, "finish_reason": "tool_calls"}
}

type message struct {
	Role    string
	Content json.RawMessage
}

// reply finds the last known prompt, and skips a reply for each result since.
// It keeps no state, so it carries on correctly after belay is killed.
func reply(messages []message) object {
	var script []object
	for _, m := range messages {
		if m.Role == "tool" && len(script) > 0 {
			script = script[1:]
		}
		for prompt, replies := range scripts {
			if m.Role == "user" && strings.Contains(string(m.Content), prompt) {
				script = replies
			}
		}
	}
	if len(script) == 0 {
		return say("I am only a script, and I know only the tutorial's prompts.")
	}
	return script[0]
}

func complete(w http.ResponseWriter, r *http.Request) {
	var request struct{ Messages []message }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	chunk, _ := json.Marshal(object{"choices": []object{reply(request.Messages)}}) // The scripts always encode.
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", chunk)
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s/v1\n", listener.Addr())
	http.HandleFunc("POST /v1/chat/completions", complete)
	server := http.Server{ReadHeaderTimeout: time.Minute}
	log.Fatal(server.Serve(listener))
}
