package config

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// FuzzFile requires that a refusal names a line of the file, and that a comment above changes only its number.
func FuzzFile(f *testing.F) {
	f.Add("model = \"openai/m\"\nallow = [\n\"bash(go test)\",\n\"read(\"]\n")
	f.Add("approval_timeout = \"1m\"\n[[hooks]]\non = \"turn_end\"\ncommand = \"true\"\n[models.\"openai/m\"]\ncontext_window = 1\n")
	f.Add("providers.p = {base_url = \"http://model.test\"}\nagents.a.command = [\"a\"]\n[sandboxes.s]\nurl = 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		decode := func(text string) (int, error) {
			f := newFile("")
			f.lines = strings.Split(text, "\n")
			return f.decode(text)
		}
		line, err := decode(text)
		if err != nil && (line < 1 || line > strings.Count(text, "\n")+1) {
			t.Fatalf("line %d: %v", line, err)
		}
		if _, again := decode("# comment\n" + text); (again == nil) != (err == nil) {
			t.Fatalf("got %v, and after a comment %v", err, again)
		}
	})
}

// FuzzServers requires that spacing and comments change nothing.
func FuzzServers(f *testing.F) {
	f.Add([]byte(`{"mcpServers":{"a":{"command":"${A:-b}","args":[1,"$A"],"env":{"K":true}},"b":{"url":"http://mcp.test","headers":{"K":"v"},"callTimeout":"1s"}}}`))
	f.Add([]byte("{\"a\":{\"command\":\"b\",}, // c\n}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		read := func(data []byte) ([]Server, bool) {
			servers, err := ParseServers(data, "mcp.json", nil, "/w")
			for i := range servers {
				servers[i].Origin, servers[i].Problem = "", "" // of several faults, any may be named
				if servers[i].Off == Invalid {
					servers[i] = Server{Name: servers[i].Name}
				}
			}
			return servers, err == nil
		}
		servers, ok := read(data)
		spaced, err := json.MarshalIndent(json.RawMessage(data), "", "\t")
		if err != nil {
			return
		}
		if again, againOK := read([]byte(strings.ReplaceAll(string(spaced), "\n", " // c\r\n"))); ok != againOK || !reflect.DeepEqual(servers, again) {
			t.Fatalf("got %+v, and with comments %+v", servers, again)
		}
	})
}
